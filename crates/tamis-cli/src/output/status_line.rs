//! The one line of the terminal that the progress bar is drawn on.

use std::io::{self, Write};

use indicatif::TermLike;

/// Blanks the line, and goes back to its start.
pub const ERASE: &str = "\r\x1b[2K";
/// The columns left free. The terminal echoes Ctrl-C as `^C`, and on a full line that would move the
/// cursor to the next, from where the bar is out of reach.
const MARGIN: u16 = 5;

/// The cursor's line on standard error.
#[derive(Debug)]
pub struct StatusLine;

impl TermLike for StatusLine {
    fn width(&self) -> u16 {
        let columns = terminal_size::terminal_size_of(io::stderr()).map_or(80, |(width, _)| width.0);
        columns.saturating_sub(MARGIN).max(1)
    }

    fn height(&self) -> u16 {
        1
    }

    fn move_cursor_up(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_down(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_right(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn move_cursor_left(&self, _: usize) -> io::Result<()> {
        Ok(())
    }

    fn write_line(&self, text: &str) -> io::Result<()> {
        self.write_str(text)
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        io::stderr().write_all(text.as_bytes())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str(ERASE)
    }

    fn flush(&self) -> io::Result<()> {
        io::stderr().flush()
    }
}
