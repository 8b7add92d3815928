//! `tether new`

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use kube::ResourceExt;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::time::Instant;

use super::template_input::{Parameters, not_installed, templates, title};
use super::terminal::{Page, emit, say, warn};
use super::{Exit, Global};
use crate::api::{CreatedObject, Template, TemplateInstance};
use crate::cluster::{Call, Cluster, Failure, instance_kind, secret_kind};
use crate::instance::{DryRun, dry_run, server_warnings};
use crate::model::text::{count, printable, shell_word};
use crate::model::{Expires, GroupKind, names, reference};
use crate::template::{self, Lists, NewInstance, State, Values, ValuesSecret, redact};

/// How long `--wait` says nothing about an instance that nobody has looked at.
const UNSEEN: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("source").required(true),
    after_help = "Examples:
  tether new shop -f app.yaml -p TARGET=shop-prod --dry-run
  tether new shop -f app.yaml -p TARGET=shop-prod --wait
  tether new db --template catalog/postgresql --param-file db.env
  kubectl delete templateinstance shop    # removes all that it made"
)]
pub struct Args {
    /// The name of the TemplateInstance
    name: String,
    /// The template, as YAML or JSON, or - for standard input
    #[arg(short, long, value_name = "FILE", group = "source")]
    filename: Option<PathBuf>,
    /// A Template that `tether register` has stored
    #[arg(long, value_name = "[NAMESPACE/]NAME", group = "source")]
    template: Option<String>,
    #[command(flatten)]
    given: Parameters,
    /// Have the instance deleted after this long, such as 3d, or at this time or date. A notice of an hour comes first
    #[arg(long, value_name = "WHEN", value_parser = expires)]
    expires: Option<String>,
    /// Show what the instance would create and what would stop it, and create nothing; exits 1 if it would fail
    #[arg(long)]
    dry_run: bool,
    /// Show the progress until the instance is ready or has failed, then the template's message
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long, such as 5m; the instantiation goes on
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration, requires = "wait")]
    timeout: Option<Duration>,
}

fn expires(text: &str) -> Result<String, String> {
    if Expires::read(text) == Expires::Unreadable {
        return Err(format!("write {}", Expires::FORMS));
    }
    Ok(text.to_owned())
}

pub async fn run(args: &Args, global: &Global) -> anyhow::Result<()> {
    let (cluster, new, given) = interruptible(prepare(args, global)).await?;
    if args.dry_run {
        let result = interruptible(async { dry_run(&cluster, &new, &given).await.map_err(explained) }).await?;
        return show_dry_run(&new.instance, &result);
    }
    // With --wait the warnings are those of the real creates, which the instance's status lists.
    if !args.wait {
        interruptible(warn_ahead(&cluster, &new, &given)).await?;
    }
    // Ctrl-C between the two requests would leave an instance that waits for its Secret for ever.
    let created = async {
        let created = create(&cluster, &new, &given).await?;
        say(format!("templateinstance.kube-tether.dev/{} created", created.name_any()))?;
        anyhow::Ok(created)
    };
    let mut created = std::pin::pin!(created);
    let created = tokio::select! {
        created = &mut created => created?,
        _ = tokio::signal::ctrl_c() => return created.await.and(Err(Exit(130).into())),
    };
    if !args.wait {
        return Ok(());
    }
    interruptible(async {
        let ready = tokio::time::timeout(args.timeout.unwrap_or(Duration::MAX), wait(&cluster, &created)).await;
        let ready =
            ready.map_err(|_| anyhow!("it is not ready yet; see `kubectl get {} -o wide`", arguments(&created)))??;
        print_message(&cluster, &ready, given.clone()).await
    })
    .await
}

async fn warn_ahead(cluster: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<()> {
    match server_warnings(cluster, new, given).await {
        Ok(warnings) => warnings.iter().for_each(warn),
        Err(error) => warn(format!("the objects could not be checked for unknown fields: {error}")),
    }
    Ok(())
}

fn explained(error: anyhow::Error) -> anyhow::Error {
    error.downcast().map_or_else(|other| other, not_installed)
}

fn show_dry_run(instance: &TemplateInstance, result: &DryRun) -> anyhow::Result<()> {
    result.warnings.iter().for_each(warn);
    let mut page = Page::default();
    if !result.objects.is_empty() || result.problems.is_empty() {
        let name = instance.name_any();
        let objects = count(result.objects.len(), "object");
        let user = &instance.spec.requester.username;
        page.line(format!("templateinstance.kube-tether.dev/{name} would create {objects} as {user}, in this order:"));
    }
    let stopped = result.objects.iter().filter(|(_, problems)| !problems.is_empty());
    let width = stopped.map(|(object, _)| object.len()).max().unwrap_or(0).min(100);
    for (object, problems) in &result.objects {
        page.line(format!("  {object:width$}  {}", problems.join("; ")));
    }
    result.problems.iter().for_each(|problem| _ = page.line(problem));
    page.line("Dry run: nothing was changed.").print()?;
    ensure!(!result.would_fail(), "the instance would fail, for the reasons above");
    Ok(())
}

async fn interruptible<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::select! {
        result = work => result,
        _ = tokio::signal::ctrl_c() => Err(Exit(130).into()),
    }
}

/// The instance, as arguments for kubectl.
fn arguments(instance: &TemplateInstance) -> String {
    let [name, namespace] =
        [instance.name_any(), instance.namespace().unwrap_or_default()].map(|word| shell_word(&word));
    format!("templateinstances.kube-tether.dev {name} -n {namespace}")
}

/// Finds every mistake that can be found without creating anything.
async fn prepare(args: &Args, global: &Global) -> anyhow::Result<(Cluster, NewInstance, Values)> {
    args.given.check_input(args.filename.as_deref())?;
    let template = match &args.filename {
        Some(path) => <[Template; 1]>::try_from(templates(path).await?).map(|[only]| only).map_err(|all| {
            anyhow!(
                "{} holds {} templates; `tether register` it, and choose one with --template",
                title(path),
                all.len()
            )
        })?,
        None => registered(args.template.as_deref().unwrap_or_default(), global).await?,
    };
    let given = args.given.values(&template, &[]).await?;
    let trial = template::choose(&template, &given, &mut rand::rng())?;
    template::process(template.clone(), &trial, &Default::default(), Lists::Flatten)?.warnings.iter().for_each(warn);
    let cluster = global.connect().await?;
    let namespace = global.namespace(&cluster);
    let salt = ValuesSecret::salt(&mut rand::rng());
    let mut new = NewInstance::new(&namespace, &args.name, template, cluster.whoami().await?, &given, &salt)?;
    if let Some(expires) = &args.expires {
        new.instance.annotations_mut().insert(names::EXPIRES.to_owned(), expires.clone());
    }
    Ok((cluster, new, given))
}

async fn registered(wanted: &str, global: &Global) -> anyhow::Result<Template> {
    let cluster = global.connect().await?;
    let home = global.namespace(&cluster);
    let (namespace, name) = wanted.split_once('/').unwrap_or((&home, wanted));
    cluster.template(namespace, name).await.map_err(not_installed)?.with_context(|| {
        format!("there is no Template {name} in {namespace}; `kubectl get templates.kube-tether.dev -A` lists them")
    })
}

async fn create(cluster: &Cluster, new: &NewInstance, given: &Values) -> anyhow::Result<TemplateInstance> {
    let no_secret = |failure: Failure| {
        anyhow!("cannot create the Secret for the parameters: {}", redact(&failure.to_string(), given))
    };
    // Whatever else is wrong, such as the name, the instance's own refusal says better.
    if let Err(failure @ Failure::Forbidden(_)) = cluster.may_create_values(new).await {
        return Err(no_secret(failure));
    }
    let created = cluster.create_instance(new).await.map_err(|failure| match failure {
        Failure::AlreadyExists(why) => {
            anyhow!("{why}; choose another name, or `kubectl delete {}`", arguments(&new.instance))
        }
        other => not_installed(other),
    })?;
    if let Err(failure) = cluster.create_values(new, &created).await {
        let call = Call::object(&instance_kind(), &created.namespace().unwrap_or_default(), &created.name_any());
        let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": created.uid()}});
        if cluster.json::<IgnoredAny>(&call.delete(&options)).await.is_err() {
            warn(format!("the instance is left waiting; remove it with `kubectl delete {}`", arguments(&created)));
        }
        return Err(no_secret(failure));
    }
    Ok(created)
}

async fn wait(cluster: &Cluster, created: &TemplateInstance) -> anyhow::Result<TemplateInstance> {
    let namespace = created.namespace().unwrap_or_default();
    let name = created.name_any();
    let began = Instant::now();
    let mut changes = cluster.changes_of(&instance_kind(), &namespace, &name);
    let mut listed = 0;
    let mut warned = 0;
    let mut said = String::new();
    loop {
        changes.next().await;
        let progress = match cluster.instance(&namespace, &name).await {
            Err(failure) if failure.is_transient() && failure != Failure::Unauthorized => failure.to_string(),
            now => {
                let now = now?.filter(|now| now.uid() == created.uid()).context("the instance was deleted")?;
                for object in now.status.iter().flat_map(|status| &status.objects).skip(listed) {
                    say(format!("  {} created", shown(object)))?;
                    listed += 1;
                }
                for warning in now.status.iter().flat_map(|status| &status.warnings).skip(warned) {
                    warn(warning);
                    warned += 1;
                }
                match State::of(&now) {
                    State::Ready => return Ok(now),
                    State::Failed(why) => bail!("{why}\nTo remove the instance: kubectl delete {}", arguments(created)),
                    State::Deleting => bail!("the instance is being deleted"),
                    State::New if began.elapsed() < UNSEEN => continue,
                    State::New => {
                        "waiting for `tether instantiate`; `tether manifests --image IMAGE --with-templates` installs it".into()
                    }
                    State::Working(progress) => progress,
                }
            }
        };
        if progress != said {
            let _ = writeln!(std::io::stderr(), "{}", printable(&progress));
            said = progress;
        }
    }
}

fn shown(object: &CreatedObject) -> String {
    let [version, kind, namespace, name] = object.address();
    reference(&GroupKind::of(version, kind), namespace, name)
}

async fn print_message(cluster: &Cluster, ready: &TemplateInstance, mut values: Values) -> anyhow::Result<()> {
    let template = &ready.spec.template;
    say(format!("templateinstance.kube-tether.dev/{} is ready", ready.name_any()))?;
    if template.message.is_empty() {
        return Ok(());
    }
    if let Some(pin) = ready.status.as_ref().and_then(|status| status.values.as_ref()) {
        match cluster.read(&secret_kind(), &ready.namespace().unwrap_or_default(), &pin.name).await {
            Ok(Some(secret)) => values = template::values_in(secret, pin)?,
            _ => warn(format!("the Secret {} cannot be read, so generated values are not shown", pin.name)),
        }
    }
    let lines: Vec<String> = template::message(template, &values)?.lines().map(printable).collect();
    Ok(emit(format!("\n{}\n", lines.join("\n")).as_bytes())?)
}
