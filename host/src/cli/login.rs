//! `sluicegate login`: signs in to an MCP server through the person's browser.

use std::io::BufRead;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use sluicegate_tools::{Login, LoginRequest};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::{Shared, output};
use crate::{Error, Host};

const PATIENCE: Duration = Duration::from_secs(15 * 60);

#[derive(clap::Args)]
pub struct Args {
    /// The server's name in the configuration or the servers file
    server: String,
    /// Ask for this scope too; repeatable
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// A client that you registered yourself. Its secret, if any, is read from SLUICEGATE_CLIENT_SECRET
    #[arg(long, value_name = "ID")]
    client_id: Option<String>,
    /// The port in http://127.0.0.1:PORT/callback, where the browser is sent back to [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
    /// Let the server, and whoever signs people in to it, be at a private address
    #[arg(long)]
    private_network: bool,
    /// Delete the server's tokens instead
    #[arg(long, conflicts_with_all = ["scopes", "client_id", "port", "private_network"])]
    forget: bool,
}

/// An address that the browser was sent to, and where to put the page that it should show.
type Arrival = (Url, oneshot::Sender<String>);

pub async fn run(args: Args, shared: &Shared) -> Result<ExitCode, Error> {
    let (_, upstreams) = Host::builder().config(shared.config()?).data_dir(shared.data_dir()?).options()?;
    let server = &args.server;
    if args.forget {
        let had = upstreams.forget_login(server);
        let had = had.map_err(|why| Error::invalid(format!("Can't sign out of {server}: {why}.")))?;
        output::print(&if had {
            format!("The tokens for {server} are deleted.")
        } else {
            format!("There were no tokens for {server}.")
        })?;
        return Ok(ExitCode::SUCCESS);
    }
    let failed = |why: String| Error::invalid(format!("Can't sign in to {server}: {}.", why.trim_end_matches('.')));
    let unbound = |error| failed(format!("port {} can't be listened on: {error}", args.port));
    let socket = TcpListener::bind(("127.0.0.1", args.port)).await.map_err(unbound)?;
    let origin = format!("http://{}", socket.local_addr().map_err(unbound)?);
    let client_secret = super::variable("SLUICEGATE_CLIENT_SECRET").and_then(|secret| secret.into_string().ok());
    let redirect = format!("{origin}/callback");
    let request = LoginRequest {
        redirect,
        scopes: args.scopes,
        client_id: args.client_id,
        client_secret,
        private_network: args.private_network,
    };
    let login = upstreams.login(server, request).await.map_err(failed)?;
    output::print(&format!("To sign in to {server}, open this page:\n\n{}\n", login.page))?;
    output::tell("If the browser is on another machine, paste here the address that it ends up at.");

    let (arrived, arrivals) = mpsc::channel(8);
    let pasted = arrived.clone();
    std::thread::spawn(move || read_pasted(&pasted));
    let (done, is_done) = oneshot::channel::<()>();
    let origin: Arc<str> = origin.into();
    let pages = axum::Router::new().fallback(move |uri: Uri| page(format!("{origin}{uri}"), arrived.clone()));
    let pages = tokio::spawn(
        axum::serve(socket, pages).with_graceful_shutdown(async { is_done.await.unwrap_or(()) }).into_future(),
    );
    let outcome = tokio::time::timeout(PATIENCE, finish(login, arrivals)).await;
    drop(done);
    // Long enough for the browser to get its page.
    tokio::time::timeout(Duration::from_secs(1), pages).await.ok();
    outcome.unwrap_or_else(|_| Err("nobody did so within 15 minutes".into())).map_err(failed)?;
    output::print(&format!("Signed in to {server}."))?;
    Ok(ExitCode::SUCCESS)
}

/// Any page in the browser can send it to this port, so only this sign-in's own answer ends the wait.
async fn finish(login: Login, mut arrivals: mpsc::Receiver<Arrival>) -> Result<(), String> {
    while let Some((address, page)) = arrivals.recv().await {
        if login.is_answered_by(&address) {
            let outcome = login.finish(&address).await;
            let said = if outcome.is_ok() { "You are signed in." } else { "Signing in failed. The terminal says why." };
            page.send(format!("{said} You can close this tab.")).ok();
            return outcome;
        }
    }
    Err("its page stopped being served".into())
}

async fn page(address: String, arrived: mpsc::Sender<Arrival>) -> Result<String, (StatusCode, &'static str)> {
    let (show, shown) = oneshot::channel();
    if let Ok(address) = Url::parse(&address) {
        arrived.send((address, show)).await.ok();
    } else {
        drop(show);
    }
    shown.await.map_err(|_| (StatusCode::BAD_REQUEST, "This is not the answer to the sign-in that is waiting."))
}

fn read_pasted(arrived: &mpsc::Sender<Arrival>) {
    for line in std::io::stdin().lock().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
        let (show, shown) = oneshot::channel();
        let sent = Url::parse(line.trim()).ok().and_then(|address| arrived.blocking_send((address, show)).ok());
        if sent.and_then(|()| shown.blocking_recv().ok()).is_none() {
            output::tell("That is not this sign-in's address. Paste all of it, from http://127.0.0.1.");
        }
    }
}
