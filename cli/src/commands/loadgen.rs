//! `outcry loadgen`: load, then verification.

pub use outcry_loadgen::Options as Flags;

pub async fn run(flags: Flags) -> anyhow::Result<()> {
    let json = flags.json;
    let report = outcry_loadgen::run(flags).await?;
    report.print(json)?;
    anyhow::ensure!(report.verified, "verification failed");
    Ok(())
}
