fn main() -> std::process::ExitCode {
    kube_tether::main()
}
