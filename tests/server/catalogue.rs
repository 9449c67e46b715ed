//! One sample call of every command, for the tests that must hold for all of them.

use crate::support::{Client, Command};

/// `KEY` and `KEY2` stand for keys. Groups and consumers are named `streams`, which fools any code
/// that finds keys by searching for that word.
const SAMPLES: &[(&str, &str)] = &[
    ("XS.ACK KEY streams 1", "@write @stream @fast"),
    ("XS.ACKDEL KEY streams IDS 1 1", "@write @stream @fast"),
    ("XS.ADD KEY * streams 1", "@write @stream @fast"),
    ("XS.APPLY KEY nonsense", "@write @slow @dangerous"),
    ("XS.AUTOCLAIM KEY streams streams 0 0", "@write @stream @fast"),
    ("XS.CFGGET KEY", "@read @stream @fast"),
    ("XS.CFGSET KEY IDMP-MAXSIZE 5", "@write @stream @fast"),
    ("XS.CLAIM KEY streams streams 0 1", "@write @stream @fast"),
    ("XS.COUNT KEY - +", "@read @stream @fast"),
    ("XS.DEAD DROP KEY streams ALL", "@write @stream @slow"),
    ("XS.DEAD HELP", "@stream @slow"),
    ("XS.DEAD LIST KEY streams - +", "@read @stream @slow"),
    ("XS.DEAD MOVE KEY streams KEY2", "@write @stream @slow"),
    ("XS.DEAD RETRY KEY streams ALL", "@write @stream @slow"),
    ("XS.DEL KEY 1", "@write @stream @fast"),
    ("XS.DELEX KEY IDS 1 1", "@write @stream @fast"),
    ("XS.EXPORT KEY TO KEY2", "@write @stream @slow"),
    ("XS.EXTEND KEY streams streams 100 IDS 1 1", "@write @stream @fast"),
    ("XS.GROUP CFGGET KEY streams", "@read @stream @slow"),
    ("XS.GROUP CFGSET KEY streams LEASE 100", "@write @stream @slow"),
    ("XS.GROUP CREATE KEY other 0", "@write @stream @slow"),
    ("XS.GROUP CREATECONSUMER KEY streams streams", "@write @stream @slow"),
    ("XS.GROUP DELCONSUMER KEY streams streams", "@write @stream @slow"),
    ("XS.GROUP DESTROY KEY streams", "@write @stream @slow"),
    ("XS.GROUP HELP", "@stream @slow"),
    ("XS.GROUP SETID KEY streams 0", "@write @stream @slow"),
    ("XS.HELP", "@stream @slow"),
    ("XS.IMPORT KEY TO KEY2", "@write @stream @slow"),
    ("XS.INFO CONSUMERS KEY streams", "@read @stream @slow"),
    ("XS.INFO GROUPS KEY", "@read @stream @slow"),
    ("XS.INFO HELP", "@stream @slow"),
    ("XS.INFO STREAM KEY", "@read @stream @slow"),
    ("XS.LEN KEY", "@read @stream @fast"),
    ("XS.MADD KEY FIELDS 1 streams VALUES 1 2", "@write @stream @slow"),
    ("XS.NACK KEY streams FAIL IDS 1 1", "@write @stream @fast"),
    ("XS.PENDING KEY streams", "@read @stream @slow"),
    ("XS.PROBE", "@write @stream @slow"),
    ("XS.RANGE KEY - +", "@read @stream @slow"),
    ("XS.READ COUNT 1 STREAMS KEY KEY2 0 0", "@read @stream @slow @blocking"),
    ("XS.READGROUP COUNT 1 GROUP streams streams STREAMS KEY KEY2 > >", "@write @stream @slow @blocking"),
    ("XS.REVRANGE KEY + -", "@read @stream @slow"),
    ("XS.SCAN KEY - +", "@read @stream @slow"),
    ("XS.SCHEDULE ADD KEY IN 100000 streams 1", "@write @stream @fast"),
    ("XS.SCHEDULE CANCEL KEY 1", "@write @stream @fast"),
    ("XS.SCHEDULE HELP", "@stream @slow"),
    ("XS.SCHEDULE LIST KEY", "@read @stream @slow"),
    ("XS.SETID KEY 99-0", "@write @stream @fast"),
    ("XS.STATS KEY", "@read @stream @slow"),
    ("XS.STREAMS 0", "@keyspace @read @slow"),
    ("XS.TRIM KEY MAXLEN 0", "@write @stream @slow"),
    ("XS.TYPE KEY", "@keyspace @read @fast"),
];

pub struct Sample {
    /// As the server spells it, in lower case: `xs.add`, `xs.group|create`.
    pub name: String,
    line: &'static str,
    pub categories: Vec<&'static str>,
}

impl Sample {
    /// The call, with these keys.
    pub fn on(&self, key: &str, second_key: &str) -> String {
        self.line.replace("KEY2", second_key).replace("KEY", key)
    }

    pub fn key_count(&self) -> usize {
        self.line.matches("KEY").count()
    }

    pub fn writes(&self) -> bool {
        self.categories.contains(&"@write")
    }
}

/// A sample for each command and subcommand that the module has registered. One without a sample fails.
pub fn samples(client: &mut Client) -> Vec<Sample> {
    let listed = client.ok("COMMAND LIST FILTERBY MODULE xs");
    let names: Vec<_> = listed.items().iter().map(|name| name.text().to_lowercase()).collect();
    assert!(names.contains(&"xs.group|create".to_owned()), "the list lacks subcommands: {names:?}");
    let is_container = |name: &str| names.iter().any(|other| other.starts_with(&format!("{name}|")));
    let sample = |name: &String| {
        let words = name.to_uppercase().replace('|', " ").arguments();
        let found = SAMPLES.iter().find(|(line, _)| line.arguments().starts_with(&words));
        let (line, categories) = found.unwrap_or_else(|| panic!("add a sample call of {name}"));
        Sample { name: name.clone(), line, categories: categories.split(' ').collect() }
    };
    names.iter().filter(|name| !is_container(name)).map(sample).collect()
}

/// The samples that name a key.
pub fn keyed_samples(client: &mut Client) -> Vec<Sample> {
    samples(client).into_iter().filter(|sample| sample.key_count() > 0).collect()
}

/// Makes `key` a stream on which the samples have something to do.
pub fn prepare(client: &mut Client, key: &str) {
    client.all_ok([
        format!("DEL {key}"),
        format!("XS.ADD {key} 1 a 1"),
        format!("XS.ADD {key} 2 a 2"),
        format!("XS.GROUP CREATE {key} streams 0"),
        format!("XS.READGROUP GROUP streams streams COUNT 1 STREAMS {key} >"),
    ]);
}
