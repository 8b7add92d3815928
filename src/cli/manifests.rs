//! `tether manifests`

use std::io::Write;

use clap::builder::NonEmptyStringValueParser;

use super::terminal::warn;
use super::{Global, Usage};
use crate::install;

#[derive(clap::Args)]
#[command(after_help = "Install with:\n  tether manifests --image IMAGE | kubectl apply -f -\n\n\
                        --namespace is where the services run here, and defaults to kube-tether.")]
pub struct Args {
    /// Print only the CustomResourceDefinitions
    #[arg(long, conflicts_with_all = ["image", "with_templates", "with_broker", "with_audit", "with_tenant_roles"])]
    crds: bool,
    /// The container image. Without this the manifests name one that is not published yet
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// Add the controller that instantiates templates, which may impersonate any user
    #[arg(long)]
    with_templates: bool,
    /// Add the Open Service Broker, which may impersonate any user; implies --with-templates
    #[arg(long)]
    with_broker: bool,
    /// Add a CronJob that runs `tether audit` every night, under an account that can only read
    #[arg(long)]
    with_audit: bool,
    /// Let those who may view or edit a namespace use templates and `tether tree` there
    #[arg(long)]
    with_tenant_roles: bool,
    /// Print only that CronJob, its account and their namespace
    #[arg(long, conflicts_with_all = ["crds", "with_templates", "with_broker", "with_tenant_roles"])]
    audit_only: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let has_no_image = args.image.is_none();
    let mut options = install::Options {
        image: args.image.unwrap_or_else(|| install::IMAGE.to_owned()),
        templates: args.with_templates || args.with_broker,
        broker: args.with_broker,
        audit: args.with_audit,
        tenant_roles: args.with_tenant_roles,
        ..Default::default()
    };
    if let Some(namespace) = &global.namespace {
        install::check_namespace(namespace).map_err(Usage)?;
        options.namespace.clone_from(namespace);
    }
    if has_no_image && !args.crds {
        warn(format!(
            "the default image, {}, is not published yet, so its Pods cannot start. Applying this also replaces the \
             image of an installation that exists. Name yours with --image",
            install::IMAGE
        ));
    }
    let objects = if args.crds {
        install::crds()
    } else if args.audit_only {
        install::audit_only(&options)
    } else {
        install::objects(&options)
    };
    Ok(std::io::stdout().write_all(install::to_yaml(&objects).as_bytes())?)
}
