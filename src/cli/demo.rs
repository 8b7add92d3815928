//! `tether demo`

#[derive(clap::Args)]
#[command(after_help = "etcd, kube-apiserver and kube-controller-manager come from the directory in \
                        KUBEBUILDER_ASSETS, or PATH. Otherwise they are fetched once into ~/.cache/kube-tether, from \
                        conda-forge if there is a conda client, or else from the official releases. \
                        TETHER_KUBERNETES_VERSION picks 1.30 or 1.34.")]
pub struct Args {
    /// Afterwards print a kubeconfig's path, and leave everything running until Ctrl-C
    #[arg(long)]
    keep: bool,
}

pub async fn run(args: &Args) -> anyhow::Result<()> {
    crate::demo::run(args.keep).await
}
