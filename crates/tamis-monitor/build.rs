//! Builds the gRPC service. `protox` reads the definition, so that no `protoc` need be installed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    #[cfg(feature = "grpc")]
    tonic_prost_build::compile_fds(protox::compile(["monitor.proto"], ["proto"])?)?;
    Ok(())
}
