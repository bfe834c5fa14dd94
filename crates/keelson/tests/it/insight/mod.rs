//! What is served under `/keelson/`, and the commands that ask for it.

mod agreement;
mod finding;
mod history;
mod rights;
mod top;
mod ui;
mod why;
