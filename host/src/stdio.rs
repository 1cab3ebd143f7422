//! The contract on standard input and output, one message a line.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, BufWriter};
use tokio_util::sync::CancellationToken;

use crate::rpc::{Bearer, Connection, Outbox, SHUTDOWN_TIMEOUT, Service, Written};
use crate::signals::StopSignals;
use crate::streams::{self, Modes};
use crate::{Error, descriptors};

/// Serves until the input ends, the output closes or a signal comes, then stops what is running.
/// After a signal, calls in flight have `grace` to settle.
pub(crate) async fn serve(service: Service, grace: Duration) -> Result<(), Error> {
    let mut signals = StopSignals::listen()?;
    let service = Arc::new(service);
    descriptors::raise_limit();
    let (connection, peer, outbox) = Connection::two_way(service.clone(), Bearer::backend(Connection::MAX_OPEN));
    let done = CancellationToken::new();
    let _modes = Modes::keep();
    let writer = tokio::spawn(write(streams::output(), outbox, done.clone()));

    let read = async {
        let mut input = BufReader::with_capacity(64 << 10, streams::input());
        while let Ok(Some(line)) = line(&mut input, service.max_message_bytes).await {
            if !line.trim_ascii().is_empty() {
                connection.receive(line).await;
            }
        }
        connection.begun().await;
        peer.hang_up();
    };
    let stop = async {
        // Reading goes on meanwhile, so that tools can still say what happened.
        let drained = async {
            signals.next().await;
            tokio::select! {
                () = service.engine.shutdown(grace) => {}
                () = signals.next() => {}
            }
        };
        tokio::select! {
            () = drained => {}
            () = done.cancelled() => peer.hang_up(),
        }
        service.engine.shutdown(Duration::ZERO).await;
    };
    tokio::select! {
        () = read => service.engine.shutdown(Duration::ZERO).await,
        () = stop => {}
    }

    let flush = async {
        connection.finished().await;
        done.cancel();
        writer.await
    };
    tokio::time::timeout(SHUTDOWN_TIMEOUT, flush).await.ok();
    Ok(())
}

/// The next line, without its end. Of one longer than `max`, only enough is kept to show that it is.
async fn line(input: &mut (impl AsyncBufRead + Unpin), max: usize) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    if (&mut *input).take(max as u64 + 1).read_until(b'\n', &mut line).await? == 0 {
        return Ok(None);
    }
    if line.pop_if(|last| *last == b'\n').is_none() && line.len() > max {
        let mut rest = Vec::new();
        while (&mut *input).take(1 << 20).read_until(b'\n', &mut rest).await? > 0 && rest.last() != Some(&b'\n') {
            rest.clear();
        }
    }
    Ok(Some(line))
}

/// Writes until `done` and nothing is left. If it can't, it sets `done` itself.
async fn write(output: impl AsyncWrite + Unpin, mut outbox: Outbox, done: CancellationToken) -> io::Result<()> {
    let _done = done.clone().drop_guard();
    let mut output = BufWriter::with_capacity(64 << 10, output);
    while let Some(message) = outbox.next_until(done.cancelled()).await {
        match message {
            Written::Whole(text) => output.write_all(on_one_line(text).as_bytes()).await?,
            Written::InPieces(mut pieces) => {
                while let Some(piece) = pieces.next().await {
                    output.write_all(on_one_line(piece.map_err(io::Error::other)?).as_bytes()).await?;
                }
            }
        }
        output.write_all(b"\n").await?;
        if outbox.is_empty() {
            output.flush().await?;
        }
    }
    output.flush().await
}

/// JSON allows these characters raw, but the line readers of Node and Python can break lines at them.
fn on_one_line(mut json: String) -> String {
    if !json.is_ascii() {
        for (character, escape) in [('\u{85}', "\\u0085"), ('\u{2028}', "\\u2028"), ('\u{2029}', "\\u2029")] {
            if json.contains(character) {
                json = json.replace(character, escape);
            }
        }
    }
    json
}
