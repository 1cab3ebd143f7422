//! A query's process: it enters the jail, answers one request, and exits.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;

use super::{channel_file, exit, jail};
use crate::job::QueryMessage;
use crate::settings::Settings;

pub fn serve(settings: &Settings) -> ! {
    let layers = jail::enter(settings, |_| true);
    let mut channel = channel_file();
    let mut message = Vec::new();
    channel.read_to_end(&mut message).ok();
    let Ok(QueryMessage { request, require_jail }) = serde_json::from_slice(&message) else { exit(1) };
    let reply = match layers.iter().find(|layer| require_jail && layer.missing.is_some()) {
        Some(layer) => {
            let refusal = format!("require_jail is set, and this machine lacks {}.", layer.name);
            serde_json::json!({ "Err": refusal }).to_string().into()
        }
        // SAFETY: the host put the file in the place of standard output, and nothing else here uses that.
        None => request.reply(unsafe { File::from_raw_fd(libc::STDOUT_FILENO) }),
    };
    exit(channel.write_all(&reply).is_err().into())
}
