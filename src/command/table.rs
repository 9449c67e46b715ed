//! Every command, declared once. Registration, key extraction and `HELP` all read this table.

use smallvec::SmallVec;

use super::call::Call;
use super::error::Outcome;
use super::help::help;
use super::{
    ack, add, apply, args, claim, convert, dead, delete, group, info, pending, policy, range, read, schedule,
    settings, stats,
};

pub struct Command {
    /// In lower case, as `xs.group|create` for a subcommand.
    pub name: &'static str,
    /// Of its name, or of its container's and its own.
    pub name_lengths: (usize, Option<usize>),
    /// The number of words, or minus the least number.
    pub arity: i32,
    pub access: Access,
    pub speed: Speed,
    pub keys: Keys,
    pub syntax: &'static str,
    pub summary: &'static str,
    pub run: fn(&Call) -> Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// Touches no data.
    Help,
    Read,
    /// Allowed at `maxmemory`, so that a full server can be drained.
    Write,
    /// A write that is refused at `maxmemory`.
    Grow,
    /// Has the standing of `RESTORE`.
    Restore,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Speed {
    Fast,
    Slow,
    Blocking,
}

/// What a command does to a key, which decides the permission it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyUse {
    /// Learns only its size.
    Measure,
    Read,
    Insert,
    Update,
    Delete,
    /// Changes it and returns its data.
    ReadUpdate,
}

#[derive(Clone, Copy, Debug)]
pub enum Keys {
    At(&'static [(usize, KeyUse)]),
    /// After `STREAMS`, which only the command's parser can find for sure.
    Streams {
        is_group: bool,
    },
    /// A source, and perhaps a destination after `TO`.
    Converted,
}

impl Command {
    /// `xs.group` for `xs.group|create`.
    pub fn container(&self) -> Option<&'static str> {
        self.name.split_once('|').map(|names| names.0)
    }

    /// `xgroup` for `xs.group|create`, whether or not any server has it.
    pub fn native_name(&self) -> String {
        self.container().unwrap_or(self.name).replacen("s.", "", 1)
    }

    pub fn writes(&self) -> bool {
        !matches!(self.access, Access::Help | Access::Read)
    }

    /// The shortest call on `key`, with empty words for all that is neither a name nor a key. It is for asking about
    /// permissions, not for running.
    pub fn sample<'a>(&self, key: &'a [u8]) -> Vec<&'a [u8]> {
        let mut words: Vec<&[u8]> = self.name.split('|').map(str::as_bytes).collect();
        let count = self.arity.unsigned_abs() as usize;
        words.resize(count, b"");
        match self.keys {
            Keys::At(keys) => keys.iter().for_each(|&(position, _)| words[position] = key),
            Keys::Converted => words[1] = key,
            Keys::Streams { .. } => (words[count - 3], words[count - 2]) = (b"STREAMS", key),
        }
        words
    }

    pub fn accepts_count(&self, words: usize) -> bool {
        words == self.arity as usize || (self.arity < 0 && words >= self.arity.unsigned_abs() as usize)
    }

    /// The keys among a call's words, which may be malformed.
    pub fn keys_in(&self, words: &[&[u8]]) -> SmallVec<[(usize, KeyUse); 2]> {
        match self.keys {
            Keys::At(keys) => keys.iter().copied().filter(|key| key.0 < words.len()).collect(),
            Keys::Converted => convert::keys(words).into(),
            Keys::Streams { is_group } => {
                read::keys(words, is_group).map_or_else(SmallVec::new, |(keys, acknowledges)| {
                    keys.map(|key| (key, if acknowledges { KeyUse::ReadUpdate } else { KeyUse::Read }))
                        .collect()
                })
            }
        }
    }
}

/// The command that a call's words name, whatever their number.
pub fn find(words: &[&[u8]]) -> Option<&'static Command> {
    COMMANDS.iter().find(|command| {
        command
            .name
            .split('|')
            .enumerate()
            .all(|(at, name)| words.get(at).is_some_and(|word| args::is(word, name)))
    })
}

/// The commands that only hold subcommands, with their summaries.
pub const CONTAINERS: [(&str, &str); 4] = [
    ("xs.group", "Manages consumer groups and their policies."),
    ("xs.info", "Describes a stream, its groups or their consumers."),
    ("xs.dead", "Lists, retries, drops or moves a group's dead letters."),
    ("xs.schedule", "Manages entries that are to be appended later."),
];

const fn name_lengths(name: &str) -> (usize, Option<usize>) {
    let mut bar = 0;
    while bar < name.len() && name.as_bytes()[bar] != b'|' {
        bar += 1;
    }
    (bar, name.len().checked_sub(bar + 1))
}

macro_rules! commands {
    ($($name:literal $arity:literal $access:ident $speed:ident $keys:tt => $run:expr, $syntax:expr, $summary:literal;)*) => {
        pub const COMMANDS: &[Command] = &[$(Command {
            name: $name,
            name_lengths: name_lengths($name),
            arity: $arity,
            access: Access::$access,
            speed: Speed::$speed,
            keys: commands!(@keys $keys),
            syntax: $syntax,
            summary: $summary,
            run: $run,
        }),*];
    };
    (@keys [converted]) => { Keys::Converted };
    (@keys [streams $is_group:literal]) => { Keys::Streams { is_group: $is_group } };
    (@keys [$($position:literal $use:ident),*]) => { Keys::At(&[$(($position, KeyUse::$use)),*]) };
}

macro_rules! trim_syntax {
    () => {
        "<MAXLEN|MINID> [=|~] threshold [LIMIT count]"
    };
}

macro_rules! policy_syntax {
    () => {
        "[LEASE ms] [BACKOFF min max] [MAXDELIVER n] [MAXPENDING n] [ORDERBY field|NOORDERBY] [MAXHELD n] [CONSUMERTTL ms] [PAUSE <YES|NO>]"
    };
}

commands! {
    "xs.add" -5 Grow Fast [1 Update] => add::add,
        concat!("key [NOMKSTREAM] [IFLAST id] [IDMP producer token|IDMPAUTO producer] [KEEPREF|DELREF|ACKED] [", trim_syntax!(), "] <*|id> <field value>..."),
        "Appends an entry, creating the stream if need be.";
    "xs.madd" -7 Grow Slow [1 Update] => add::madd,
        concat!("key [NOMKSTREAM] [IFLAST id] [IDMP producer token] [KEEPREF|DELREF|ACKED] [", trim_syntax!(), "] <FIELDS n field...> <VALUES value...>"),
        "Appends one entry per n values, all or none.";
    "xs.len" 2 Read Fast [1 Measure] => range::len, "key",
        "Returns the number of entries.";
    "xs.count" 4 Read Fast [1 Measure] => range::count, "key start end",
        "Returns the number of entries in a range of IDs.";
    "xs.range" -4 Read Slow [1 Read] => range::range, "key start end [COUNT count]",
        "Returns the entries in a range of IDs.";
    "xs.revrange" -4 Read Slow [1 Read] => range::revrange, "key end start [COUNT count]",
        "Returns the entries in a range of IDs, newest first.";
    "xs.scan" -4 Read Slow [1 Read] => range::scan,
        "key start end [WHERE field operator value]... [FIELDS n field...] [COUNT count]",
        "Returns matching entries from part of a range, and where to go on.";
    "xs.read" -4 Read Blocking [streams false] => read::read,
        "[COUNT count] [MAXCOUNT count] [MAXSIZE bytes] [BLOCK ms] <STREAMS key... id...>",
        "Returns the entries after an ID in each stream, and can wait for them.";
    "xs.readgroup" -7 Write Blocking [streams true] => read::readgroup,
        "<GROUP group consumer> [COUNT count] [MAXCOUNT count] [MAXSIZE bytes] [BLOCK ms] [CLAIM min-idle-ms] [NOACK] [ACK n id...] [WITHMETA] <STREAMS key... id...>",
        "Delivers a group's entries to a consumer, and can wait for them.";
    "xs.ack" -4 Write Fast [1 Update] => ack::ack, "key group [CONSUMER consumer] id...",
        "Acknowledges delivered entries.";
    "xs.nack" -7 Write Fast [1 Update] => ack::nack,
        "key group <SILENT|FAIL|FATAL> <IDS n id...> [CONSUMER consumer] [DELAY ms] [REASON text] [RETRYCOUNT count] [FORCE]",
        "Gives delivered entries back to their group.";
    "xs.extend" -8 Write Fast [1 Update] => ack::extend, "key group consumer ms <IDS n id...>",
        "Makes the leases of a consumer's entries end some time from now.";
    "xs.pending" -3 Read Slow [1 Read] => pending::pending, "key group [[IDLE min-idle-ms] start end count [consumer]]",
        "Sums up or lists a group's unacknowledged entries.";
    "xs.claim" -6 Write Fast [1 Update] => claim::claim,
        "key group consumer min-idle-ms id... [IDLE ms] [TIME unix-ms] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
        "Gives the named pending entries to a consumer.";
    "xs.autoclaim" -6 Write Fast [1 Delete] => claim::autoclaim, "key group consumer min-idle-ms start [COUNT count] [JUSTID]",
        "Gives idle pending entries to a consumer.";
    "xs.del" -3 Write Fast [1 Delete] => delete::del, "key id...",
        "Deletes entries.";
    "xs.delex" -5 Write Fast [1 Delete] => delete::delex, "key [KEEPREF|DELREF|ACKED] <IDS n id...>",
        "Deletes entries, with a choice about groups that still refer to them.";
    "xs.ackdel" -6 Write Fast [1 Delete] => delete::ackdel, "key group [KEEPREF|DELREF|ACKED] <IDS n id...>",
        "Acknowledges entries and deletes them.";
    "xs.trim" -4 Write Slow [1 Delete] => add::trim, concat!("key ", trim_syntax!(), " [KEEPREF|DELREF|ACKED]"),
        "Drops the oldest entries.";
    "xs.setid" -3 Grow Fast [1 Update] => settings::setid, "key id [ENTRIESADDED n] [MAXDELETEDID id]",
        "Sets the last generated ID and the stream's counters.";
    "xs.cfgset" -2 Write Fast [1 Update] => settings::cfgset,
        "key [MKSTREAM] [RETAIN <ALL|UNACKED>] [MAXLEN n] [MAXBYTES bytes] [MAXAGE ms] [ONFULL <REJECT|EVICT>] [IDS <TIME|COUNTER>] [IDMP-DURATION seconds] [IDMP-MAXSIZE n] [FORCE]",
        "Changes a stream's retention and other settings.";
    "xs.cfgget" 2 Read Fast [1 Read] => settings::cfgget, "key",
        "Returns a stream's settings.";
    "xs.stats" 2 Read Slow [1 Read] => stats::stats, "key",
        "Returns the figures of a stream and each of its groups.";
    "xs.import" -2 Write Slow [converted] => convert::import, "key [TO destination] [FORCE]",
        "Converts a native stream to the module's, in place or into a new key.";
    "xs.export" -2 Grow Slow [converted] => convert::export, "key [TO destination] [FORCE]",
        "Converts a stream of the module's to a native one, in place or into a new key.";

    "xs.group|create" -5 Grow Slow [2 Insert] => group::create,
        concat!("key group <id|$> [MKSTREAM] [ENTRIESREAD n] [FORCE] ", policy_syntax!()),
        "Creates a group that starts after an ID.";
    "xs.group|setid" -5 Write Slow [2 Update] => group::setid, "key group <id|$> [ENTRIESREAD n] [FORCE]",
        "Moves a group's cursor.";
    "xs.group|destroy" 4 Write Slow [2 Delete] => group::destroy, "key group",
        "Removes a group with its pending entries and dead letters.";
    "xs.group|createconsumer" 5 Grow Slow [2 Insert] => group::create_consumer, "key group consumer",
        "Adds a consumer to a group.";
    "xs.group|delconsumer" 5 Write Slow [2 Delete] => group::delete_consumer, "key group consumer",
        "Removes a consumer. Under a lease its entries go to the others; otherwise they are no longer pending.";
    "xs.group|cfgset" -5 Write Slow [2 Update] => policy::cfgset, concat!("key group ", policy_syntax!()),
        "Changes a group's policy.";
    "xs.group|cfgget" 4 Read Slow [2 Read] => policy::cfgget, "key group",
        "Returns a group's policy.";
    "xs.group|help" 2 Help Slow [] => |call| help(call, Some("xs.group")), "",
        "Lists the GROUP subcommands.";

    "xs.info|stream" -3 Read Slow [2 Read] => info::stream, "key [FULL [COUNT count]]",
        "Describes a stream.";
    "xs.info|groups" 3 Read Slow [2 Read] => info::groups, "key",
        "Describes a stream's groups.";
    "xs.info|consumers" 4 Read Slow [2 Read] => info::consumers, "key group",
        "Describes a group's consumers.";
    "xs.info|help" 2 Help Slow [] => |call| help(call, Some("xs.info")), "",
        "Lists the INFO subcommands.";

    "xs.dead|list" -6 Read Slow [2 Read] => dead::list, "key group start end [COUNT count]",
        "Returns a group's dead letters in a range of IDs.";
    "xs.dead|retry" -5 Write Slow [2 Update] => dead::retry, "key group <ALL|IDS n id...>",
        "Makes dead letters due again in their group.";
    "xs.dead|drop" -5 Write Slow [2 Delete] => dead::drop, "key group <ALL|IDS n id...>",
        "Discards dead letters.";
    "xs.dead|move" -5 Grow Slow [2 ReadUpdate, 4 Update] => dead::move_to, "key group destination [COUNT count]",
        "Moves dead letters to the end of another stream.";
    "xs.dead|help" 2 Help Slow [] => |call| help(call, Some("xs.dead")), "",
        "Lists the DEAD subcommands.";

    "xs.schedule|add" -7 Grow Fast [2 Update] => schedule::add, "key <IN ms|AT unix-ms> <field value>...",
        "Books an entry to be appended later, and returns its ticket.";
    "xs.schedule|cancel" -4 Write Fast [2 Delete] => schedule::cancel, "key ticket...",
        "Cancels scheduled entries.";
    "xs.schedule|list" -3 Read Slow [2 Read] => schedule::list, "key [AFTER due ticket] [COUNT count]",
        "Returns scheduled entries, soonest first.";
    "xs.schedule|help" 2 Help Slow [] => |call| help(call, Some("xs.schedule")), "",
        "Lists the SCHEDULE subcommands.";

    "xs.apply" 3 Restore Slow [1 ReadUpdate] => apply::apply, "key record",
        "Applies a replicated record. For replicas and the AOF, not for applications.";
    "xs.help" 1 Help Slow [] => |call| help(call, None), "",
        "Lists every command.";
}
