//! Where one kind of worker comes from: a template's fork, or else a new program.

use std::fs::File;
use std::io;
use std::process::Stdio;

use tokio::net::UnixStream;

use super::launcher::Launcher;
use super::origin::Origin;
use super::process::Process;
#[cfg(target_os = "linux")]
use super::template::Templates;
use crate::job::{Job, Kind};

#[derive(Clone)]
pub struct Source {
    launcher: Launcher,
    kind: Kind,
    #[cfg(target_os = "linux")]
    templates: Option<std::sync::Arc<Templates>>,
}

impl Source {
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux forks"))]
    pub fn new(launcher: Launcher, kind: Kind, fork: bool) -> Self {
        Self {
            #[cfg(target_os = "linux")]
            templates: fork.then(|| Templates::new(launcher.clone(), kind.clone())),
            launcher,
            kind,
        }
    }

    /// A new process and its channel. `hash_seed` is for a Python replay, and `file` for a query.
    pub async fn start(
        &self,
        hash_seed: Option<u32>,
        file: Option<&File>,
    ) -> io::Result<(Process, UnixStream, Origin)> {
        self.launcher.reaper.has_room().await;
        let file = || file.map(File::try_clone).transpose();
        #[cfg(target_os = "linux")]
        if let Some(templates) = self.templates.clone()
            && let Some(forked) = templates.fork(hash_seed, file()?).await
        {
            return Ok(forked);
        }
        let origin = Origin::new(hash_seed);
        let job = Job::Worker { kind: self.kind.clone(), hash_seed: origin.hash_seed };
        let (process, channel) = self.launcher.spawn(job, file()?.map_or_else(Stdio::null, Stdio::from)).await?;
        Ok((process, channel, origin))
    }

    /// Ends its template, and starts no other.
    pub async fn close(&self) {
        #[cfg(target_os = "linux")]
        if let Some(templates) = &self.templates {
            templates.close().await;
        }
    }
}
