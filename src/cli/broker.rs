//! `tether broker`

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use clap::builder::NonEmptyStringValueParser;

use super::{Global, Usage};
use crate::api::Requester;
use crate::broker::{Broker, Files, Metrics, Settings};
use crate::model::{names, namespace_name};
use crate::service::{self, Signals, endpoints, parse_address};

#[derive(clap::Args)]
#[command(after_help = "The broker keeps its state in the namespace from -n [default: kube-tether].
Whoever has one of its passwords can act as any user of the cluster, unless it runs with --confine.")]
pub struct Args {
    /// Serve the API, /metrics, /healthz and /readyz here
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = parse_address)]
    listen: SocketAddr,
    /// Offer the Templates of this namespace; repeatable [default: the broker's own]
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace_name, value_delimiter = ',')]
    template_namespace: Vec<String>,
    /// A file of user:password lines; it is read again when it changes
    #[arg(long, value_name = "FILE")]
    auth_file: PathBuf,
    /// The certificate chain, as PEM; it is read again when it changes
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve without TLS on an address other than loopback, as behind a proxy that ends TLS
    #[arg(long, conflicts_with = "tls_cert")]
    insecure_http: bool,
    /// Where an instance goes if the platform sends no context.namespace
    #[arg(long, value_name = "NAMESPACE", value_parser = namespace_name)]
    default_namespace: Option<String>,
    /// The user to act as if the platform names no Kubernetes user, such as system:serviceaccount:apps:cloud-foundry
    #[arg(long, value_name = "USER", value_parser = NonEmptyStringValueParser::new())]
    default_requester: Option<String>,
    /// Refuse every user but --default-requester, and every namespace but --default-namespace
    #[arg(long, requires_all = ["default_namespace", "default_requester"])]
    confine: bool,
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let tls = args.tls_cert.zip(args.tls_key).map(<[PathBuf; 2]>::from);
    if tls.is_none() && !args.insecure_http && !args.listen.ip().is_loopback() {
        let why = "without TLS the passwords would cross the network in the clear; give --tls-cert and --tls-key, \
                   listen on loopback, or pass --insecure-http";
        return Err(Usage(why.into()).into());
    }
    let signals = Signals::catch()?;
    let files = Files::load(args.auth_file, tls).await?;
    let home = global.namespace.as_deref().unwrap_or(names::APP).to_owned();
    let offered = if args.template_namespace.is_empty() { vec![home.clone()] } else { args.template_namespace };
    let settings = Settings {
        home,
        template_namespaces: offered,
        default_namespace: args.default_namespace,
        default_requester: args.default_requester.map(|username| Requester { username, ..Requester::default() }),
        is_confined: args.confine,
    };
    service::raise_open_file_limit();
    let cluster = global.connect_for_others().await?;
    let mut registry = service::registry();
    let broker = Broker::new(cluster.clone(), settings, files, Metrics::register(&mut registry));
    let listener = endpoints::bind(args.listen).await?;
    let ready = Arc::new(AtomicBool::new(false));
    let probes = endpoints::routes(registry, ready.clone());
    Ok(broker.serve(listener, probes, &ready, signals.until_stopped(&cluster)).await?)
}
