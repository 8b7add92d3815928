//! What the proxy does to the collector's requests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use kube_tether::sandbox::plural;
use rand::prelude::*;

use super::generator::UNSEEN;
use crate::support::*;

/// Long enough for a small cleanup to end meanwhile.
const STALL: Duration = Duration::from_secs(4);

/// Which requests fail for the time being.
#[derive(Clone, Copy, Default)]
struct Weather {
    percent: u32,
    /// Only those with this in their path.
    part: &'static str,
    /// Only those that are not a GET.
    writes: bool,
}

type Ambush = Box<dyn FnOnce() + Send>;

pub struct Faults {
    dice: Mutex<StdRng>,
    weather: Mutex<Weather>,
    /// By resource.
    valves: Mutex<HashMap<String, Valve>>,
    /// By method and path.
    ambushes: Mutex<HashMap<(String, String), Ambush>>,
    /// The reads and deletes that went on to the server.
    pub passed: Mutex<Vec<Call>>,
    pub counts: Mutex<BTreeMap<&'static str, usize>>,
}

impl Faults {
    pub fn new(seed: u64) -> Self {
        let shut = Valve::default();
        shut.close_for(Duration::from_secs(3600));
        Self {
            dice: Mutex::new(StdRng::seed_from_u64(seed)),
            weather: Mutex::default(),
            valves: Mutex::new(HashMap::from([(plural(UNSEEN), shut)])),
            ambushes: Mutex::default(),
            passed: Mutex::default(),
            counts: Mutex::default(),
        }
    }

    pub fn count(&self, what: &'static str) {
        *self.counts.lock().unwrap().entry(what).or_default() += 1;
    }

    /// One round of verification is a hundred requests, so a steady high rate would only stop all work.
    pub fn change_weather(&self) {
        let mut dice = self.dice.lock().unwrap();
        let parts =
            ["/configmaps", "/secrets", "/clusterroles", "/gadgets", "/tenants", "/teams", "/projects", "/tethers"];
        *self.weather.lock().unwrap() = match dice.random_range(0..10) {
            0..3 => Weather { percent: 1, ..Weather::default() },
            3..6 => Weather { percent: 30, writes: true, ..Weather::default() },
            6..9 => Weather { percent: 70, part: parts.choose(&mut *dice).unwrap(), writes: false },
            _ => Weather { percent: 25, ..Weather::default() },
        };
    }

    pub fn stop(&self) {
        *self.weather.lock().unwrap() = Weather::default();
        self.ambushes.lock().unwrap().clear();
        self.valves.lock().unwrap().values().for_each(|valve| valve.close_for(Duration::ZERO));
    }

    pub fn stall(&self, like: &Value) {
        self.count("fault: stalled watch");
        self.valve(&plural(like.text("/kind"))).close_for(STALL);
    }

    pub fn ambush(&self, method: &str, path: String, act: impl FnOnce() + Send + 'static) {
        self.ambushes.lock().unwrap().insert((method.to_owned(), path), Box::new(act));
    }

    pub fn decide(&self, call: &Call) -> Fault {
        self.count("requests");
        let fault = self.draw(call);
        if matches!(fault, Fault::Pass | Fault::Delay(_) | Fault::LoseReply) {
            if !call.is_watch() && matches!(&*call.method, "GET" | "DELETE") {
                self.passed.lock().unwrap().push(call.clone());
            }
            let ambush = self.ambushes.lock().unwrap().remove(&(call.method.clone(), call.path.clone()));
            if let Some(act) = ambush {
                self.count("fault: object changed under a held request");
                act();
            }
        }
        match fault {
            Fault::Pass if call.is_watch() => Fault::Through(self.valve(call.path.rsplit('/').next().unwrap())),
            fault => fault,
        }
    }

    fn draw(&self, call: &Call) -> Fault {
        let weather = *self.weather.lock().unwrap();
        let mut dice = self.dice.lock().unwrap();
        let exposed = call.path.contains(weather.part) && !(weather.writes && call.method == "GET");
        if !exposed || !dice.random_ratio(weather.percent, 100) {
            return Fault::Pass;
        }
        let (name, fault) = match dice.random_range(0..10) {
            0 => ("fault: 429", Fault::Status(429)),
            1 => ("fault: 500", Fault::Status(500)),
            2 => ("fault: false 404", Fault::Status(404)),
            3 => ("fault: false 404", Fault::Answer(404, "404 page not found".into())),
            4 if call.is_watch() => ("fault: 410", Fault::Expired),
            4 => ("fault: 410", Fault::Status(410)),
            5 | 6 => ("fault: delay", Fault::Delay(ms(dice.random_range(50..2000)))),
            7 | 8 => ("fault: lost reply", Fault::LoseReply),
            _ => ("fault: lost request", Fault::Hangup),
        };
        self.count(name);
        fault
    }

    fn valve(&self, resource: &str) -> Valve {
        self.valves.lock().unwrap().entry(resource.to_owned()).or_default().clone()
    }
}
