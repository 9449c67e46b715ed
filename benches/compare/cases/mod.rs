//! What is measured. The part of a name before its `/` is its section, and a section shares one server.

mod backlog;
mod blocking;
mod cliffs;
mod cold;
mod commands;
mod cycle;
mod deployment;
mod grid;
mod peers;
mod policies;
mod space;
mod stalls;

pub use cycle::WINDOW;

use crate::case::Case;
use crate::files::Set;

pub fn all(files: Vec<Set>) -> Vec<Case> {
    let sections = [
        grid::core(),
        cold::cases(),
        cliffs::cases(),
        backlog::cases(),
        space::cases(files),
        commands::cases(),
        grid::shapes(),
        grid::layouts(),
        policies::cases(),
        stalls::cases(),
        blocking::cases(),
        deployment::cases(),
        peers::cases(),
    ];
    sections.into_iter().flatten().collect()
}
