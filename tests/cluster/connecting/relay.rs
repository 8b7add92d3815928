//! Passes TCP connections on to one server on loopback: as they are, or as an HTTP or SOCKS proxy that takes every
//! name for that server's.

use std::io;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::support::*;

#[derive(Clone, Copy)]
pub enum Speaks {
    Nothing,
    Http,
    Socks,
}

#[derive(Default)]
struct State {
    /// What each connection asked the proxy for.
    greetings: Mutex<Vec<String>>,
    silence: Mutex<CancellationToken>,
}

pub struct Relay {
    pub address: String,
    state: Arc<State>,
    _running: DropGuard,
}

impl Relay {
    pub fn to(url: &str, speaks: Speaks) -> Self {
        let server = url.split_once("://").unwrap().1.to_owned();
        let listener = block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let state = Arc::<State>::default();
        let running = CancellationToken::new();
        let shared = state.clone();
        let each = running.clone();
        RUNTIME.spawn(running.clone().run_until_cancelled_owned(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(each.clone().run_until_cancelled_owned(pass(
                    client,
                    server.clone(),
                    speaks,
                    shared.clone(),
                )));
            }
        }));
        Self { address, state, _running: running.drop_guard() }
    }

    /// One for each connection so far. They are then forgotten.
    pub fn take_greetings(&self) -> Vec<String> {
        std::mem::take(&mut self.state.greetings.lock().unwrap())
    }

    /// Lets the open connections carry nothing more, without closing them, as a firewall does that has lost its state.
    pub fn fall_silent(&self) {
        std::mem::take(&mut *self.state.silence.lock().unwrap()).cancel();
    }
}

async fn pass(client: TcpStream, server: String, speaks: Speaks, state: Arc<State>) -> io::Result<()> {
    let mut server = TcpStream::connect(server).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let greeting = match speaks {
        Speaks::Nothing => String::new(),
        Speaks::Http => greet_http(&mut client, &mut server).await?,
        Speaks::Socks => greet_socks(&mut client).await?,
    };
    state.greetings.lock().unwrap().push(greeting);
    let silence = state.silence.lock().unwrap().clone();
    match silence.run_until_cancelled(tokio::io::copy_bidirectional(&mut client, &mut server)).await {
        Some(ended) => ended.map(drop),
        None => std::future::pending().await,
    }
}

async fn greet_http(client: &mut BufReader<TcpStream>, server: &mut TcpStream) -> io::Result<String> {
    let mut head = String::new();
    while client.read_line(&mut head).await? > 2 {}
    if head.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    } else {
        server.write_all(head.as_bytes()).await?;
    }
    Ok(head)
}

/// SOCKS 5 with a user and a password, to a host name.
async fn greet_socks(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    async fn field(client: &mut BufReader<TcpStream>, skip: usize) -> io::Result<String> {
        client.read_exact(&mut vec![0; skip]).await?;
        let mut text = vec![0; client.read_u8().await?.into()];
        client.read_exact(&mut text).await?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
    field(client, 1).await?;
    client.write_all(&[5, 2]).await?;
    let user = field(client, 1).await?;
    let password = field(client, 0).await?;
    client.write_all(&[1, 0]).await?;
    let host = field(client, 4).await?;
    let port = client.read_u16().await?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(format!("{user}:{password}@{host}:{port}"))
}
