//! `ropeline demo`: a small shop, the gateway and a simulated crowd, in one process.

mod box_office;
mod coupons;
mod crowd;
mod layout;
mod seats;

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Context as _;
use clap::Args;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::output::say;
use super::serve::Signals;
use crate::config::{Config, Context, values};
use crate::line::token::new_secret;
use crate::log;
use crate::server::Gateway;

const PER_SECOND: u64 = 6;
const WAIT_SECONDS: u64 = 20;

#[derive(Args)]
pub struct Options {
    /// Give away coupons, one for each user, instead of selling seats
    #[arg(long, alias = "coupon")]
    coupons: bool,
    /// Where the shop is
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = values::socket_address)]
    listen: SocketAddr,
    /// Where the dashboard is
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081", value_parser = values::socket_address)]
    admin_listen: SocketAddr,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    log::start(false, "warn")?;
    let mut signals = Signals::new()?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let login_secret = options.coupons.then(new_secret);
    let config = config(&options, listener.local_addr()?, login_secret.as_deref())?;
    let gateway = Gateway::start(config)
        .await
        .context("the demo cannot start. --listen and --admin-listen choose other ports")?;
    let site = gateway.node.site.load_full();
    let room = site.handles().next().context("the demo has no room")?.room.clone();

    let mut tasks = JoinSet::new();
    let shop = match &login_secret {
        Some(secret) => coupons::router(secret.clone(), room.clone(), &mut tasks),
        None => box_office::router(),
    };
    tasks.spawn(async { drop(axum::serve(listener, shop).await) });
    let line = PER_SECOND * WAIT_SECONDS;
    tasks.spawn(crowd::run(super::api::direct_client()?, gateway.address, room.clone(), line, login_secret));
    // The newcomer must find the line already there.
    for _ in 0..50 {
        if room.snapshot().view.figures.waiting < line * 9 / 10 {
            tokio::time::sleep(std::time::Duration::from_millis(100)).await;
        }
    }

    let dashboard = gateway.admin_address.context("the demo has no dashboard")?;
    say(&format!(
        "The {} is open, and a simulated crowd is queueing. You will wait about {WAIT_SECONDS} seconds.\n\n  \
         Shop       http://{}/\n  Dashboard  http://{dashboard}/#token={}\n\nCtrl-C stops it.",
        if options.coupons { "coupon drop" } else { "box office" },
        gateway.address,
        crate::admin::token(&site.config, &site.keys),
    ))?;
    signals.stop().await;
    Ok(())
}

fn config(options: &Options, shop: SocketAddr, login_secret: Option<&str>) -> anyhow::Result<Config> {
    let Options { listen, admin_listen, .. } = options;
    let sale = match login_secret {
        Some(secret) => coupons::room(secret),
        None => box_office::ROOM.to_owned(),
    };
    // The whole crowd has one address.
    let text = format!(
        "listen = '{listen}'\nsecret = '{}'\nupstream.url = 'http://{shop}'\nadmin.listen = '{admin_listen}'\nlimits.joins_per_minute = 0\n\
         store.file = false\n\
         [rooms.demo]\nadmit = {}\nevery = '10s'\nabsent_after = '30s'\nhold_turn = '20s'\n{sale}",
        new_secret(),
        PER_SECOND * 10,
    );
    Ok(Config::read(&text, &Context { variable: &|_| None, ..Context::named("demo") })?)
}
