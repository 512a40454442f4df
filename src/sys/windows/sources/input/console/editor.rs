//! Turns keys into lines. It joins the line, its history and its echo.

use std::mem;

use super::echo::Echo;
use super::history::History;
use super::keys::{Ending, Key};
use super::line::{Edit, Line};

pub(super) struct Editor {
    line: Line,
    echo: Echo,
    history: History,
    /// It has had a key since its last line was finished, taken back or discarded.
    has_begun: bool,
    /// Some of the line was typed without echo.
    is_secret: bool,
    /// The keys of a line that was finished without echo, and has not been read by us yet.
    finished_secret: Option<Vec<Key>>,
    /// The last key was a carriage return. We remember that even if another reader has taken it.
    follows_return: bool,
}

/// What becomes of a line's echo when the line is finished.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It stays.
    Read,
    /// It is erased, since whoever reads the line will echo it.
    Wait,
}

pub(super) struct Finished<'a> {
    pub(super) text: String,
    pub(super) ending: Ending,
    /// The keys after the ending. One record can hold several.
    pub(super) rest: &'a [Key],
}

impl Editor {
    pub(super) const fn new() -> Self {
        Self {
            line: Line::new(),
            echo: Echo::new(),
            history: History::new(),
            has_begun: false,
            is_secret: false,
            finished_secret: None,
            follows_return: false,
        }
    }

    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    pub(super) fn follows_return(&self) -> bool {
        self.follows_return
    }

    /// Returns the line, if the keys finish it.
    pub(super) fn edit<'a>(
        &mut self,
        keys: &'a [Key],
        echo_is_on: bool,
        purpose: Purpose,
    ) -> Option<Finished<'a>> {
        let is_known_secret = self.finished_secret.as_ref().is_some_and(|secret| {
            matches!(keys.strip_prefix(&secret[..]), Some([Key::End(_), ..]))
        });
        let echoes: bool = echo_is_on && !is_known_secret;
        let mut has_edited: bool = false;
        for (index, &key) in keys.iter().enumerate() {
            let follows_return = mem::replace(&mut self.follows_return, key == Key::RETURN);
            match key {
                Key::End(Ending::LineFeed) if follows_return => {}
                Key::End(ending) => {
                    let text: String = self.finish(ending, echoes, purpose);
                    return Some(Finished { text, ending, rest: &keys[index + 1..] });
                }
                Key::Edit(edit) => {
                    self.apply(edit, echoes);
                    has_edited = true;
                }
            }
        }
        if echoes && has_edited {
            self.echo.draw(&mut self.line);
        }
        None
    }

    /// Erases the unfinished line's echo. Returns the keys that would type it again, and those that
    /// would then bring the caret back. A secret is dropped, since the next reader may show it.
    pub(super) fn take_back(&mut self) -> (Vec<Key>, Vec<Key>) {
        self.drop_secret();
        let (line, echo) = self.start_anew();
        echo.erase();
        let moves: Vec<Key> = vec![Key::Edit(Edit::Left); line.characters_after_caret()];
        (Key::typing(&line.text()).collect(), moves)
    }

    /// Forgets the unfinished line, and leaves its echo on the screen.
    pub(super) fn cancel(&mut self) {
        self.start_anew();
    }

    /// Forgets the unfinished line, and erases its echo.
    pub(super) fn discard(&mut self) {
        self.finished_secret = None;
        let (_, echo) = self.start_anew();
        echo.erase();
    }

    /// Forgets the unfinished line, if any of it was typed without echo.
    pub(super) fn drop_secret(&mut self) {
        if self.is_secret {
            self.cancel();
        }
    }

    fn apply(&mut self, edit: Edit, echoes: bool) {
        self.has_begun = true;
        self.is_secret |= !echoes;
        if echoes && self.line.needs_echo_before(edit) {
            self.echo.draw(&mut self.line);
        }
        self.line.apply(edit, &mut self.history);
    }

    fn finish(&mut self, ending: Ending, echoes: bool, purpose: Purpose) -> String {
        let is_secret: bool = self.is_secret;
        let (mut line, echo) = self.start_anew();
        let has_newline: bool = ending != Ending::EndOfInput;
        match purpose {
            Purpose::Wait => echo.erase(),
            Purpose::Read if echoes => {
                line.apply(Edit::End, &mut self.history);
                echo.finish(&mut line, if has_newline { "\r\n" } else { "" });
            }
            Purpose::Read => {}
        }
        if has_newline && !is_secret {
            self.history.add(line.points());
        }
        let text: String = line.text();
        // The program may turn echo on again between its wait and its read.
        let is_unread_secret: bool = is_secret && purpose == Purpose::Wait;
        self.finished_secret = is_unread_secret.then(|| Key::typing(&text).collect());
        text
    }

    fn start_anew(&mut self) -> (Line, Echo) {
        self.has_begun = false;
        self.is_secret = false;
        (mem::replace(&mut self.line, Line::new()), mem::replace(&mut self.echo, Echo::new()))
    }
}
