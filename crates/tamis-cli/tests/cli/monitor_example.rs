//! The example of the monitoring guide, as a reader would run it.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Folder, TAMIS};

#[test]
fn the_example_fires_an_alert_that_no_site_sees_and_leaves_nothing_behind() {
    let folder = Folder::new();
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/monitor.sh"));
    script.current_dir(folder.path("")).env("TAMIS", TAMIS).env("TMPDIR", folder.path(""));
    let script = script.process_group(0).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let (group, run) = (script.id() as i32, script.wait_with_output().unwrap());
    let text = String::from_utf8(run.stdout).unwrap();
    assert!(run.status.success(), "{text}{}", String::from_utf8_lossy(&run.stderr));

    let alert: Value =
        serde_json::from_str(text.lines().find(|line| line.starts_with('{')).unwrap()).unwrap();
    assert!(alert["state"] == "firing" && alert["value"].as_f64().unwrap() > 0.4, "{alert}");
    let replays = "  north     0.083  no alert\n  south     0.083  no alert\n  west      0.104  no alert\n  together  0.495  alert\n";
    assert!(text.contains("Alerts so far: 0\n") && text.ends_with(replays), "{text}");
    assert!(include_str!("../../../../docs/monitor.md").contains(replays));

    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 0);
    // SAFETY: the call takes no pointer, and signal 0 only asks whether the group has any process.
    assert_eq!(unsafe { libc::kill(-group, 0) }, -1);
}
