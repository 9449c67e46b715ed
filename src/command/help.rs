//! `HELP`, from the command table.

use super::call::Call;
use super::error::Outcome;
use super::table::COMMANDS;

/// Lists the commands whose names start with the words before `HELP`.
pub fn help(call: &Call, container: Option<&str>) -> Outcome {
    let listed = || {
        COMMANDS
            .iter()
            .filter(|command| container.is_none_or(|container| command.container() == Some(container)))
    };
    call.reply.array(2 * listed().count());
    for command in listed() {
        call.reply.status(
            format!("{} {}", command.name.to_ascii_uppercase().replace('|', " "), command.syntax).trim_end(),
        );
        call.reply.status(&format!("    {}", command.summary));
    }
    Ok(())
}
