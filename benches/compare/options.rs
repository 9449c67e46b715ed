//! The command line.

use std::error::Error;
use std::ops::Range;

use lexopt::prelude::*;

use crate::case::Case;

pub const USAGE: &str = "\
Usage: make bench [DATA=folder] [ARGS='[options] [filter...]']

Runs the cases whose name contains one of the filters, or all of them. A filter that ends in @ matches
the end of a name: core/ack-1@ leaves out core/ack-100. DATA is a folder of .jsonl files.

  --list          Print the names of the chosen cases and stop
  --skip FILTER   Leave these cases out (may be repeated)
  --aof MODE      off, on or both. By default every case runs with the AOF off and, when there is no
                  filter, those under core/, cold/ and backlog/ run again with it on. Those under
                  peers/ always have it on
  --rounds N      Turns for each side (default 5; fewer for slow cases)
  --scale X       Multiply the sizes by X (default 1). The targets assume 1
  --search N      In place of the cases, draw N workloads at random and print the worst first
  --seed N        The first workload's seed (default 1); the others have the next ones
";

#[derive(Default)]
pub struct Options {
    pub list: bool,
    pub rounds: Option<usize>,
    pub scale: f64,
    workloads: Option<u64>,
    seed: Option<u64>,
    filters: Vec<String>,
    skipped: Vec<String>,
    aof: Option<&'static [bool]>,
}

impl Options {
    /// `None` asks for the usage text.
    pub fn parse() -> Result<Option<Options>, Box<dyn Error>> {
        let mut options = Options { scale: 1.0, ..Options::default() };
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            match argument {
                Long("help") | Short('h') => return Ok(None),
                Long("bench") => {} // Cargo adds this.
                Long("list") => options.list = true,
                Long("skip") => options.skipped.push(parser.value()?.string()?),
                Long("rounds") => options.rounds = Some(parser.value()?.parse()?),
                Long("scale") => options.scale = parser.value()?.parse()?,
                Long("search") => options.workloads = Some(parser.value()?.parse()?),
                Long("seed") => options.seed = Some(parser.value()?.parse()?),
                Long("aof") => {
                    options.aof = Some(match parser.value()?.string()?.as_str() {
                        "off" => &[false],
                        "on" => &[true],
                        "both" => &[false, true],
                        other => return Err(format!("--aof takes off, on or both, not {other:?}").into()),
                    });
                }
                Value(filter) => options.filters.push(filter.string()?),
                _ => return Err(argument.unexpected().into()),
            }
        }
        if options.rounds == Some(0) || !(options.scale > 0.0 && options.scale.is_finite()) {
            return Err("--rounds and --scale must be above 0".into());
        }
        if options.workloads == Some(0) || (options.seed.is_some() && options.workloads.is_none()) {
            return Err("--search must be above 0, and --seed needs it".into());
        }
        Ok(Some(options))
    }

    /// The seeds of the workloads, if this is a search.
    pub fn search(&self) -> Option<Range<u64>> {
        let first = self.seed.unwrap_or(1);
        self.workloads.map(|count| first..first.saturating_add(count))
    }

    /// The cases to run, each with whether the AOF is on.
    pub fn choose<'a>(&self, cases: &'a [Case]) -> Result<Vec<(&'a Case, bool)>, String> {
        let matches = |case: &Case, filter: &String| format!("{}@", case.name).contains(filter);
        if let Some(unused) = self.filters.iter().find(|f| !cases.iter().any(|case| matches(case, f))) {
            return Err(format!("no case matches {unused:?}; --list prints their names"));
        }
        let named = |case: &Case| {
            (self.filters.is_empty() || self.filters.iter().any(|filter| matches(case, filter)))
                && !self.skipped.iter().any(|filter| matches(case, filter))
        };
        let runs_with = |case: &Case, aof: bool| match self.aof {
            _ if case.is_against_jetstream() => aof,
            Some(modes) => modes.contains(&aof),
            None => {
                !aof || (self.filters.is_empty() && ["core", "cold", "backlog"].contains(&case.section()))
            }
        };
        let every = [false, true].into_iter().flat_map(|aof| cases.iter().map(move |case| (case, aof)));
        Ok(every.filter(|&(case, aof)| named(case) && runs_with(case, aof)).collect())
    }

    pub fn is_partial(&self) -> bool {
        !self.filters.is_empty() || !self.skipped.is_empty() || self.scale != 1.0
    }
}
