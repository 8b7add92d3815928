//! A running broker, and a platform that talks to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use sha2::{Digest, Sha256};

pub use super::osb::has_specification;
use super::*;

pub const LOGIN: &str = "platform:open-sesame";
pub const IDENTITY: &str = "X-Broker-API-Originating-Identity";
pub const EXPOSE: &str = "template.openshift.io/expose-";

/// A `tether broker` with TLS, which offers the Templates in `kube-tether`.
pub struct Broker {
    pub process: Process,
    /// The auth file, the certificate and the key.
    pub files: [PathBuf; 3],
    /// It has the credentials, and names no user.
    pub platform: Platform,
}

/// One broker in [`templates_world`].
pub fn shared_broker() -> &'static Broker {
    static SHARED: LazyLock<Broker> = LazyLock::new(|| Broker::start(&templates_world().account(BROKER), ""));
    super::wait::show_on_failure(&SHARED.process.log);
    &SHARED
}

/// A certificate for loopback, and its key.
pub fn self_signed() -> [String; 2] {
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    [made.cert.pem(), made.signing_key.serialize_pem()]
}

pub fn basic(login: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

pub fn identity(platform: &str, value: Value) -> String {
    format!("{platform} {}", BASE64_STANDARD.encode(value.to_string()))
}

/// The ConfigMap that locates an instance, by name only.
pub fn locator(id: &str) -> Value {
    let hash: String = Sha256::digest(id)[..20].iter().map(|byte| format!("{byte:02x}")).collect();
    config_map("kube-tether", &format!("broker-instance-{hash}"))
}

impl Broker {
    pub fn start(account: &Client, flags: &str) -> Self {
        let ([certificate, key], address) = (self_signed(), format!("127.0.0.1:{}", must(free_port())));
        let files = [("users", LOGIN), ("tls.crt", &certificate), ("tls.key", &key)].map(|(n, t)| account.file(n, t));
        let [users, crt, key] = files.each_ref().map(|path| path.display());
        let mut process = account
            .spawn(format!("broker --listen {address} --auth-file {users} --tls-cert {crt} --tls-key {key} {flags}"));
        let platform = Platform::at(&address).trusting(&certificate);
        eventually("/readyz", || {
            assert!(process.is_running(), "the broker ended before it was ready");
            platform.exchange("GET", "/readyz", b"").is_ok_and(|(_, reply)| reply.code == 200)
        });
        Self { process, files, platform }
    }

    pub fn for_user(&self, user: &Client) -> Platform {
        self.platform.for_user(user)
    }
}

type Connection = BufReader<Box<dyn Stream>>;

pub trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

#[derive(Clone)]
pub struct Platform {
    /// Idle connections, if they are kept.
    pool: Option<Arc<Mutex<Vec<Connection>>>>,
    pub address: String,
    tls: Option<Arc<rustls::ClientConfig>>,
    headers: Vec<(String, String)>,
}

/// What a platform knows about one service instance.
#[derive(Clone)]
pub struct Purchase {
    pub id: String,
    /// The body of the provision.
    pub body: Value,
}

impl Purchase {
    pub fn new(service: &Value, namespace: &str, parameters: Value) -> Self {
        let body = json!({
            "service_id": service["id"], "plan_id": service["plans"][0]["id"], "organization_guid": "o", "space_guid": "s",
            "context": {"platform": "kubernetes", "namespace": namespace}, "parameters": parameters,
        });
        Self { id: unique("id"), body }
    }

    pub fn with(&self, patch: Value) -> Self {
        Self { id: self.id.clone(), body: self.body.clone().with(patch) }
    }

    /// The instance's route with `rest` after it, and a query that suits any request.
    pub fn path(&self, rest: &str) -> String {
        let [service, plan] = ["/service_id", "/plan_id"].map(|field| self.body.text(field));
        let id = utf8_percent_encode(&self.id, NON_ALPHANUMERIC);
        format!("/v2/service_instances/{id}{rest}?accepts_incomplete=true&service_id={service}&plan_id={plan}")
    }

    pub fn binding(&self, id: &str) -> String {
        self.path(&format!("/service_bindings/{}", utf8_percent_encode(id, NON_ALPHANUMERIC)))
    }
}

/// Checks on a reply of the broker.
pub trait Answer {
    /// The body, of a reply that must have this status.
    #[track_caller]
    fn is(self, code: u16) -> Value;
    /// Checks the status, and that the description has every one of `parts`.
    #[track_caller]
    fn says(self, code: u16, parts: &[&str]);
}

impl Answer for Reply {
    fn is(self, code: u16) -> Value {
        assert_eq!(self.code, code, "{}", self.body);
        self.body
    }

    fn says(self, code: u16, parts: &[&str]) {
        assert_contains(self.is(code).text("/description"), parts);
    }
}

/// Returns the connection, and the head and the body of the reply.
fn round_trip(mut connection: Connection, request: &[u8]) -> std::io::Result<(Connection, String, String)> {
    connection.get_mut().write_all(request)?;
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    connection.read_exact(&mut body)?;
    Ok((connection, head, String::from_utf8_lossy(&body).into_owned()))
}

impl Platform {
    /// Without TLS.
    pub fn at(address: &str) -> Self {
        let bare = Self { address: address.to_owned(), pool: None, tls: None, headers: Vec::new() };
        bare.with("Authorization", Some(&basic(LOGIN))).with("X-Broker-API-Version", Some("2.17"))
    }

    pub fn trusting(&self, certificate: &str) -> Self {
        let mut roots = rustls::RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()).unwrap();
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, and is the one provider in this build")]
        let mut config = rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
        config.resumption = rustls::client::Resumption::disabled();
        Self { tls: Some(Arc::new(config)), ..self.clone() }
    }

    pub fn for_user(&self, user: &Client) -> Self {
        self.with(IDENTITY, Some(&identity("kubernetes", json!({"username": user.user, "groups": ["dev"]}))))
    }

    /// Keeps its connections open between requests, as real platforms do.
    pub fn keeping_alive(&self) -> Self {
        Self { pool: Some(Arc::default()), ..self.clone() }
    }

    /// With a header replaced, or left out.
    pub fn with(&self, name: &str, value: Option<&str>) -> Self {
        let others = self.headers.iter().filter(|(other, _)| other != name).cloned();
        Self { headers: others.chain(value.map(|value| (name.into(), value.into()))).collect(), ..self.clone() }
    }

    pub fn connect(&self) -> std::io::Result<Box<dyn Stream>> {
        let stream = TcpStream::connect(&self.address)?;
        stream.set_read_timeout(Some(Duration::from_secs(90)))?;
        stream.set_nodelay(true)?;
        let Some(config) = self.tls.clone() else { return Ok(Box::new(stream)) };
        let tls = rustls::ClientConnection::new(config, "127.0.0.1".try_into().unwrap()).unwrap();
        Ok(Box::new(rustls::StreamOwned::new(tls, stream)))
    }

    /// A request up to its body.
    pub fn head(&self, method: &str, path: &str, length: usize) -> String {
        let headers: String = self.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let connection = if self.pool.is_some() { "keep-alive" } else { "close" };
        format!(
            "{method} {path} HTTP/1.1\r\nHost: broker\r\nConnection: {connection}\r\nContent-Length: {length}\r\n{headers}\r\n"
        )
    }

    /// The reply's head, and the reply, which is checked against the specification.
    #[track_caller]
    pub fn exchange(&self, method: &str, path: &str, body: &[u8]) -> std::io::Result<(String, Reply)> {
        let request = [self.head(method, path, body.len()).as_bytes(), body].concat();
        let idle = self.pool.as_ref().and_then(|pool| pool.lock().unwrap().pop());
        // The broker may have closed an idle connection.
        let (connection, head, body) = match idle.and_then(|connection| round_trip(connection, &request).ok()) {
            Some(answer) => answer,
            None => round_trip(BufReader::new(self.connect()?), &request)?,
        };
        if let Some(pool) = &self.pool {
            pool.lock().unwrap().push(connection);
        }
        let head = head.trim_end();
        let body = &*body;
        let reply =
            Reply { code: head[9..12].parse().unwrap(), body: serde_json::from_str(body).unwrap_or(body.into()) };
        if path.starts_with("/v2/") {
            assert_contains(head, &["content-type: application/json"]);
            super::osb::check_reply(method, path, &reply);
        }
        Ok((head.to_owned(), reply))
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.exchange(method, path, body.as_bytes()).unwrap().1
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, &Value::Null)
    }

    pub fn service(&self, name: &str) -> Option<Value> {
        self.get("/v2/catalog").is(200).items("/services").iter().find(|service| service["name"] == name).cloned()
    }

    /// Stores `template` under a new name, and returns its service.
    pub fn offer(&self, world: &World, template: Value) -> Value {
        let stored = world.create(template.with(object(API, "Template", "kube-tether", &unique("offer"))));
        eventually("the service", || self.service(stored.name()))
    }

    #[track_caller]
    pub fn provision(&self, purchase: &Purchase) -> Reply {
        self.send("PUT", &purchase.path(""), &purchase.body)
    }

    #[track_caller]
    pub fn deprovision(&self, purchase: &Purchase) -> Reply {
        self.send("DELETE", &purchase.path(""), &Value::Null)
    }

    #[track_caller]
    pub fn poll(&self, purchase: &Purchase) -> Reply {
        self.get(&purchase.path("/last_operation"))
    }

    #[track_caller]
    pub fn bind(&self, purchase: &Purchase, id: &str) -> Reply {
        self.send("PUT", &purchase.binding(id), &purchase.body.clone().with(json!({"parameters": null})))
    }

    #[track_caller]
    pub fn unbind(&self, purchase: &Purchase, id: &str) -> Reply {
        self.send("DELETE", &purchase.binding(id), &Value::Null)
    }

    /// Polls for as long as the operation is in progress.
    #[track_caller]
    pub fn outcome(&self, purchase: &Purchase) -> Reply {
        eventually("the operation to end", || match self.poll(purchase) {
            reply if reply.body["state"] == "in progress" => Err(reply.body),
            reply => Ok(reply),
        })
    }

    /// Polls until the description has `part`. The operation must stay in progress.
    #[track_caller]
    pub fn wait_description(&self, purchase: &Purchase, part: &str) -> String {
        eventually(part, || {
            let body = self.poll(purchase).is(200);
            assert_eq!(body["state"], "in progress", "{body}");
            let description = body.text("/description").to_owned();
            if description.contains(part) { Ok(description) } else { Err(description) }
        })
    }

    #[track_caller]
    pub fn wait_succeeded(&self, purchase: &Purchase) {
        let body = self.outcome(purchase).is(200);
        assert_eq!(body["state"], "succeeded", "{body}");
    }

    /// Provisions, and polls to `succeeded`.
    #[track_caller]
    pub fn establish(&self, purchase: &Purchase) {
        self.provision(purchase).is(202);
        self.wait_succeeded(purchase);
    }

    /// Deprovisions, and polls to 410.
    #[track_caller]
    pub fn remove(&self, purchase: &Purchase) {
        self.deprovision(purchase).is(202);
        self.outcome(purchase).is(410);
    }
}

/// A user with a namespace, and a service that makes a ConfigMap `app` there, which exposes the parameter `WORD`.
pub struct Tenant {
    pub world: &'static World,
    pub home: String,
    pub user: Client,
    pub platform: Platform,
    pub purchase: Purchase,
}

/// Long enough to be found if it leaks.
pub const WORD: &str = "xyzzy-plugh-7731";

impl Tenant {
    pub fn new() -> Self {
        let app = config_map("", "app").annotated(&format!("{EXPOSE}word"), "{.data.word}");
        Self::of([app.with(json!({"data": {"word": "${WORD}"}}))])
    }

    /// With other objects, of the core group.
    pub fn of(objects: impl IntoIterator<Item = Value>) -> Self {
        let world = templates_world();
        let broker = shared_broker();
        let home = world.namespace();
        let user = world.requester(&home, &[rule("create get delete", "", "configmaps secrets services")]);
        let service = broker.platform.offer(world, template(json!([{"name": "WORD", "required": true}]), objects));
        let purchase = Purchase::new(&service, &home, json!({"WORD": WORD}));
        Self { world, platform: broker.for_user(&user), home, user, purchase }
    }

    pub fn instances(&self) -> Vec<Value> {
        self.world.list(&template_instance(&self.home, ""), "")
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        assert_eq!(self.instances(), [Value::Null; 0]);
        for like in [config_map(&self.home, ""), secret(&self.home, "")] {
            assert_eq!(self.world.list(&like, OWNER), [Value::Null; 0]);
        }
        assert!(!self.world.exists(&locator(&self.purchase.id)), "the locator is left");
    }
}
