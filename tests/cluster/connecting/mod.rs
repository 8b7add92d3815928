//! Reaching a cluster as kubectl does, and what a release consists of.

mod connections;
mod image;
mod kubeconfigs;
mod logins;
mod proxies;
mod relay;

use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

/// One object to look for, and an account with a token that may read it.
struct Probe<'a> {
    w: &'a World,
    reader: Client,
    name: String,
}

impl<'a> Probe<'a> {
    fn new(w: &'a World) -> Self {
        let name = w.create(config_map("default", &unique("probe"))).name().to_owned();
        Self { w, reader: w.robot(&[rule("get list", "*", "*")]), name }
    }

    fn token(&self) -> &str {
        let Credentials::Token(token) = &self.reader.credentials else { panic!("not a token") };
        token
    }

    /// The reader's kubeconfig, with these changes to its cluster and its user. Unlike in a merge patch, null stays.
    fn config(&self, cluster: Value, user: Value) -> Value {
        let mut config = self.w.sandbox.config(&self.reader.credentials);
        for (entry, changes) in [("/clusters/0/cluster", cluster), ("/users/0/user", user)] {
            let fields = config.pointer_mut(entry).unwrap().as_object_mut().unwrap();
            fields.extend(changes.as_object().unwrap().clone());
        }
        config
    }

    fn file(&self, config: &Value) -> PathBuf {
        self.w.file("kubeconfig", format!("{config:#}"))
    }

    /// A command of kubectl and one of tether, each of which finds the object if it gets through.
    fn commands(&self, configs: &[Value], environment: &[(&str, &str)]) -> [Command; 2] {
        let list = std::env::join_paths(configs.iter().map(|config| self.file(config))).unwrap();
        [(program("kubectl"), "get"), (TETHER.into(), "tree")].map(|(program, verb)| {
            let mut command = self.w.command(program, format!("{verb} configmap/{}", self.name));
            command.env_remove("NO_PROXY").env_remove("no_proxy").envs(environment.iter().copied());
            command.env("KUBECONFIG", &list);
            command
        })
    }

    #[track_caller]
    fn finds(&self, case: &str, command: Command) {
        let program = command.get_program().to_owned();
        let output = run(command, "");
        assert!(output.code == 0 && output.stdout.contains(&self.name), "{case}: {program:?}: {output:?}");
    }

    /// Checks that kubectl gets through with these kubeconfigs, and then that tether does.
    #[track_caller]
    fn both_find(&self, case: &str, configs: &[Value]) {
        for command in self.commands(configs, &[]) {
            self.finds(case, command);
        }
    }

    /// Checks that neither gets through, and returns tether's error.
    #[track_caller]
    fn both_fail(&self, config: Value) -> String {
        let [kubectl, tether] = self.commands(&[config], &[]);
        assert_ne!(run(kubectl, "").code, 0);
        run(tether, "").failure()
    }
}
