//! The forms of `XADD` and `XTRIM` that a server takes only from its primary or from a migrating slot.

use super::args::Args;
use super::server::Dialect;

/// A primary passes on `~ n LIMIT m` as `= n LIMIT m`, and `IDMP … *` with the ID that it chose. From a client, both
/// are syntax errors.
pub fn needs_primary(words: &[&[u8]], dialect: Dialect) -> bool {
    let mut args = Args(words.get(2..).unwrap_or_default());
    let (mut is_exact, mut has_limit, mut has_identity) = (false, false, false);
    loop {
        if args.flag("MAXLEN", 1) || args.flag("MINID", 1) {
            is_exact = args.flag("=", 1);
            args.flag("~", 1);
            args.word();
        } else if args.option("LIMIT").is_some() {
            has_limit = true;
        } else if args.flag("IDMP", 2) {
            has_identity = args.words(2).is_some();
        } else if args.option("IDMPAUTO").is_some() {
            has_identity = true;
        } else if !["NOMKSTREAM", "KEEPREF", "DELREF", "ACKED"].iter().any(|flag| args.flag(flag, 0)) {
            let has_id = args.0.first().and_then(|word| word.first()).is_some_and(u8::is_ascii_digit);
            return (is_exact && has_limit) || (has_identity && has_id && dialect.has_idmp);
        }
    }
}
