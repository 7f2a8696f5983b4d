//! What a terminal is sent.

use std::process::Command;

use crate::support::{Folder, Run, TAMIS, sample};

/// Runs its other arguments on a pseudo-terminal with the rows and columns of its first two.
const ON_TERMINAL: &str = "
import os, pty, sys
os.environ['NO_COLOR'] = '1'
pty.spawn(['sh', '-c', 'stty -opost rows $0 cols $1; shift; exec \"$@\"', *sys.argv[1:]])
";

fn screen(folder: &Folder, [columns, rows]: [usize; 2], line: &str) -> String {
    let mut python = Command::new("python3");
    python.args(["-c", ON_TERMINAL, &rows.to_string(), &columns.to_string(), TAMIS]).args(line.split(' '));
    Run::new(line, python.current_dir(folder.path("")).output().unwrap()).text()
}

#[test]
fn a_scan_fills_one_screen_of_any_width() {
    let folder = sample();
    for size @ [columns, rows] in [[40, 24], [80, 23], [80, 24], [120, 40]] {
        let screen = screen(&folder, size, "scan access.log");
        assert!(screen.lines().count() < rows, "{screen}");
        assert!(screen.lines().all(|line| line.chars().count() <= columns), "{screen}");
        let beacon = screen.lines().find(|line| line.starts_with("203.0.113")).unwrap();
        assert!(beacon.contains(" 48 ") && beacon.ends_with('▆'), "{screen}");
    }
}

#[test]
fn no_form_lets_a_key_steer_it() {
    let folder = Folder::with("keys", "\x1b[2Jred\u{9b}\u{202e}\n");
    folder.run("filter build keys -o f.tamis").exits(0);
    for line in ["top keys", "top keys --output plain", "top keys --output csv", "filter query f.tamis keys"]
    {
        assert!(screen(&folder, [80, 24], line).contains(r"\x1b[2Jred\u009b\u202e"), "{line}");
    }
    let json = screen(&folder, [80, 24], "top keys --output json");
    let answer: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert!(json.is_ascii() && answer["rows"][0]["key"] == "\x1b[2Jred\u{9b}\u{202e}", "{json}");
}

/// Runs its arguments on a terminal of 60 columns with an idle pipe, and presses Ctrl-C once a bar shows.
const INTERRUPTED: &str = "
import fcntl, os, pty, struct, sys, termios
records, feed = os.pipe()
os.write(feed, b'a\\nb\\n')
child, terminal = pty.fork()
if child == 0:
    fcntl.ioctl(1, termios.TIOCSWINSZ, struct.pack('4H', 24, 60, 0, 0))
    os.dup2(records, 0)
    os.execv(sys.argv[1], sys.argv[1:])
shown = b''
while b'reading' not in shown:
    shown += os.read(terminal, 4096)
os.write(terminal, b'\\x03')
try:
    while more := os.read(terminal, 4096):
        shown += more
except OSError:
    pass
sys.stdout.buffer.write(shown)
";

#[test]
fn ctrl_c_leaves_no_bar_on_the_screen() {
    let folder = Folder::new();
    for line in ["distinct", "filter build -o f.tamis"] {
        let mut python = Command::new("python3");
        python.args(["-c", INTERRUPTED, TAMIS]).args(line.split(' ')).env("TERM", "xterm");
        let shown = Run::new(line, python.current_dir(folder.path("")).output().unwrap()).text();
        let (bars, rest) = shown.rsplit_once("\r\x1b[2K").unwrap();
        assert!(!rest.contains("reading") && !bars.contains('\n'), "{shown:?}");
        assert!(bars.split('\r').all(|bar| bar.trim_start_matches("\x1b[2K").len() < 60), "{shown:?}");
    }
}
