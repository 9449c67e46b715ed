//! Loading the module gives nobody a power that they lacked.

use crate::acl::log_in;
use crate::fixture::connected;
use crate::support::host;

#[test]
fn a_user_who_cannot_change_a_native_stream_cannot_import_it() {
    let (server, mut admin) = connected("");
    admin.ok("XADD s 1 a 1");
    let denials = ["-@write", "-@stream", "-xtrim", "-xdel", "-xadd", "-xgroup|destroy", "-xrange"];
    for denial in denials {
        let mut user = log_in(&server, &format!("~* +@all {denial}"));
        user.check("XS.IMPORT s", "-NOPERM ...");
        let in_script = user.call("EVAL \"return redis.pcall('xs.import', KEYS[1])\" 1 s");
        assert!(in_script.is_error(), "under {denial}");
        admin.check("XLEN s", ":1");
    }
    log_in(&server, "~* +@all -xrange").check("XS.IMPORT s TO copy", "-NOPERM ...");
    log_in(&server, "~* +@all -xpending").check("XS.IMPORT s TO copy", "-NOPERM ...");
    if host().is_valkey && host().version >= (9, 1) {
        log_in(&server, "~* +@all -xtrim db=0").check("XS.IMPORT s", "-NOPERM ...");
        log_in(&server, "~* +@all db=0").check("XS.IMPORT s TO other", ":1");
    }
    log_in(&server, "~* +@all -xdel").check("XS.IMPORT s TO copy", ":1");
}

#[test]
fn an_import_needs_no_native_right_whose_like_the_user_lacks_too() {
    let (server, mut admin) = connected("");
    let mut allowed = vec!["+xs.import", "+@all -xsetid -xs.setid", "+@all -@dangerous"];
    allowed.extend(host().has_7_2_api().then_some("+@stream"));
    for rules in allowed {
        admin.all_ok(["DEL s", "XADD s 1 a 1"]);
        log_in(&server, &format!("~* {rules}")).check("XS.IMPORT s", ":1");
    }
}

#[test]
fn a_renamed_native_command_denies_nothing() {
    let (_server, mut client) = connected("--rename-command XTRIM '' --rename-command XDEL hidden");
    client.all_ok(["XADD s 1 a 1", "XS.IMPORT s", "XS.TRIM s MAXLEN 0", "XS.DEL s 1"]);
}
