//! The restricted users that the clients log in as where ACLs are on.

use super::forms::has_recent_commands;
use crate::support::{Server, host};

pub const USERS: [&str; 2] = ["by-category", "by-name"];
pub const PASSWORD: &str = "secret";

const BESIDES_STREAMS: &str = "multi exec eval wait asking readonly copy del pexpire setrange";
const COMMON: &str = "add read readgroup ack claim autoclaim del trim setid group";
const RECENT: &str = "delex ackdel nack cfgset";
const OURS_ALONE: &str = "madd extend schedule dead|move";

pub fn flags() -> String {
    let native = if has_recent_commands() { format!("{COMMON} {RECENT}") } else { COMMON.into() };
    let by_name = grants("x", &native) + &grants("xs.", &format!("{COMMON} {RECENT} {OURS_ALONE}"));
    let by_category = if host().has_7_2_api() { "+@stream" } else { &by_name };
    let besides = grants("", BESIDES_STREAMS);
    let user = |(name, own)| format!("--user {name} on >{PASSWORD} ~{{soak}}* {besides} {own} ");
    USERS.into_iter().zip([by_category, &by_name]).map(user).collect()
}

fn grants(prefix: &str, commands: &str) -> String {
    commands.split(' ').map(|command| format!("+{prefix}{command} ")).collect()
}

/// Whether clients are logged in as each user, who is refused a key outside its pattern.
pub fn are_confined(server: &Server) -> bool {
    let clients = server.client().ok("CLIENT LIST").text();
    USERS.iter().all(|user| {
        let mut client = server.client();
        client.ok(["AUTH", user, PASSWORD]);
        client.check("XS.READ STREAMS foreign{soak} 0", "-NOPERM ...");
        client.check("XS.READGROUP GROUP g c STREAMS foreign{soak} >", "-NOPERM ...");
        clients.contains(&format!(" user={user} "))
    })
}
