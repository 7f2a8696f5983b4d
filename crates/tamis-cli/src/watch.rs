//! What goes on beside a long run: the progress bar, and the wait for Ctrl-C.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::thread;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tamis_query::Control;

use crate::output::notes::note;
use crate::output::status_line::{ERASE, StatusLine};

const QUIET_START: Duration = Duration::from_secs(1);
const REDRAW: Duration = Duration::from_millis(100);
/// How long after Ctrl-C a stream may still take to show its format.
const LAST_CHANCE: Duration = Duration::from_millis(600);
/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// The run that the next Ctrl-C stops. With none, Ctrl-C ends the process.
static STOPPABLE: Mutex<Option<Arc<Control>>> = Mutex::new(None);

/// Does `work`, with a bar on standard error if that is a terminal and a second has passed.
pub fn with_progress<T>(control: &Control, work: impl FnOnce() -> T) -> T {
    if !io::stderr().is_terminal() {
        return work();
    }
    handle_ctrl_c();
    thread::scope(|scope| {
        let (_running, finished) = mpsc::channel::<()>();
        scope.spawn(move || {
            let goes_on = |pause| finished.recv_timeout(pause) == Err(RecvTimeoutError::Timeout);
            if goes_on(QUIET_START) {
                draw_bar(control, || goes_on(REDRAW));
            }
        });
        work()
    })
}

fn draw_bar(control: &Control, goes_on: impl Fn() -> bool) {
    let template = match control.progress().total {
        Some(_) => "{msg} {wide_bar:.cyan/dim} {bytes} of {total_bytes}, {eta} left",
        None => "{msg} {bytes}, {bytes_per_sec}",
    };
    let style = ProgressStyle::with_template(template).expect("the template is valid").progress_chars("━╸─");
    let bar = ProgressBar::with_draw_target(None, ProgressDrawTarget::term_like(Box::new(StatusLine)))
        .with_style(style);
    loop {
        let progress = control.progress();
        bar.update(|state| {
            state.set_len(progress.total.unwrap_or(0));
            state.set_pos(progress.bytes);
        });
        bar.set_message(if progress.pass > 1 { "reading again" } else { "reading" });
        if !goes_on() {
            break bar.finish_and_clear();
        }
    }
}

/// Does `work`. If `is_endless`, Ctrl-C makes it finish with what it has.
/// Otherwise, or the second time, Ctrl-C ends the process.
pub fn interruptible<T>(is_endless: bool, control: &Arc<Control>, work: impl FnOnce() -> T) -> T {
    if !is_endless {
        return work();
    }
    swap(Some(control.clone()));
    handle_ctrl_c();
    let result = work();
    if swap(None).is_none() {
        note("interrupted: this is the answer so far");
    }
    result
}

fn swap(control: Option<Arc<Control>>) -> Option<Arc<Control>> {
    std::mem::replace(&mut STOPPABLE.lock().unwrap_or_else(PoisonError::into_inner), control)
}

fn handle_ctrl_c() {
    static HANDLER: Once = Once::new();
    HANDLER.call_once(|| {
        // Without the handler, Ctrl-C still ends the process.
        let _ = ctrlc::set_handler(|| match swap(None) {
            Some(control) => {
                control.stop();
                thread::sleep(LAST_CHANCE);
                if control.progress().pass == 0 {
                    note("interrupted before the first record");
                    quit();
                }
            }
            None => quit(),
        });
    });
}

/// Ends the process, and leaves no bar on the screen. The lock keeps another from being drawn.
fn quit() -> ! {
    let mut screen = io::stderr().lock();
    if screen.is_terminal() {
        let _ = screen.write_all(ERASE.as_bytes());
    }
    std::process::exit(INTERRUPTED)
}
