//! What a native stream cannot hold.

use crate::command::{Dialect, Error, Outcome};
use crate::engine::group::{Group, Policy};
use crate::engine::stream::Stream;
use crate::engine::stream::dedup::DedupSettings;
use crate::engine::stream::retention::Settings;

/// The most that a native `IDMP-MAXSIZE` can be.
pub const NATIVE_MAX_TOKENS: u64 = 10_000;
/// So that the error stays one readable line.
const MOST_GROUPS_NAMED: usize = 5;

/// Fails, naming them, if an export that carries `kept_tokens` would leave anything behind.
pub fn check(stream: &Stream, dialect: Dialect, kept_tokens: u64) -> Outcome {
    let dedup = stream.dedup().settings();
    let holds_dedup =
        if dialect.has_idmp { dedup.max_size <= NATIVE_MAX_TOKENS } else { dedup == DedupSettings::DEFAULT };
    let own = [
        (*stream.settings() != Settings::DEFAULT).then(|| "the settings of XS.CFGSET".into()),
        (!holds_dedup).then(|| "the IDMP settings".into()),
        counted("IDMP tokens", stream.dedup().tracked() - kept_tokens),
        counted("scheduled entries", stream.schedule().count() as u64),
    ];
    let mut losses = Vec::from_iter(list(own));
    let mut of_groups = stream.groups().filter_map(|group| {
        of_group(group, dialect).map(|lost| format!("in group '{}': {lost}", group.name().escape_ascii()))
    });
    losses.extend(of_groups.by_ref().take(MOST_GROUPS_NAMED));
    losses.extend(counted("more in other groups", of_groups.count() as u64));
    if losses.is_empty() {
        return Ok(());
    }
    let losses = losses.join("; ");
    Err(Error::from(format!("ERR a native stream cannot hold this, so an export needs FORCE: {losses}")))
}

fn of_group(group: &Group, dialect: Dialect) -> Option<String> {
    list([
        (*group.policy() != Policy::NONE).then(|| "the policy".into()),
        counted("held entries", group.held_count()),
        counted("dead letters", group.dead().len() as u64),
        counted("dead letters being retried", group.revived_count() as u64),
        counted("released entries", if dialect.has_nack { 0 } else { group.pending().released() }),
    ])
}

fn counted(what: &str, count: u64) -> Option<String> {
    (count > 0).then(|| format!("{what} ({count})"))
}

fn list(items: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    items.into_iter().flatten().reduce(|list, item| list + ", " + &item)
}
