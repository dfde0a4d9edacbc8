//! Kills `hl` at each of its writes, once that has taken effect and before `hl` hears so.

use serde_json::json;

use crate::guests::BUILD;
use crate::support::Site;
use crate::support::interrupt::survives_every_kill;
use crate::world::*;

/// Runs a command again after each kill, until it ends by itself. Gives the number of kills.
fn stumble_through(world: &World, site: &Site, command: &str) -> usize {
    let (mut kills, mut skip) = (0, 0);
    loop {
        let before = site.hl("status -v").stdout + &world.describe();
        if let Some(ran) = world.kill_at_write(site, command, skip) {
            ran.ok();
            return kills;
        }
        // A write that leaves nothing to show for it, such as a login, is made again by the next run.
        skip = if site.hl("status -v").stdout + &world.describe() == before { skip + 1 } else { 0 };
        kills += 1;
    }
}

fn survives_a_kill_at_each_write(world: &World, site: &Site, run: &str, destroy: &str) {
    let at_first = world.describe();
    site.hl(run).ok();
    let at_last = world.describe();
    assert!(stumble_through(world, site, destroy) > 3);
    assert_eq!(world.describe(), at_first);
    assert!(stumble_through(world, site, run) > 3);
    assert_eq!(world.describe(), at_last);
    world.is_at_rest(site, run);
}

#[test]
fn registering_and_leaving_go_on_from_any_write() {
    let Some(world) = World::new() else { return };
    survives_a_kill_at_each_write(&world, &world.site(), REGISTER, LEAVE);
}

#[test]
fn a_guest_goes_on_from_any_write() {
    let Some(world) = World::with(json!({ "kubeconfig_failures": 0 })) else { return };
    world.register_by_hand(FIRST, "harvester");
    survives_a_kill_at_each_write(&world, &world.site().env("HL_VAR_WORKERS", "0"), BUILD, "destroy --yes --json");
}

/// It takes minutes, so it runs only when asked for: `cargo test --workspace --test rancher -- --ignored`.
mod at_every_moment {
    use super::*;

    #[test]
    #[ignore = "slow"]
    fn harvester_register() {
        let Some(world) = World::new() else { return };
        survives_every_kill(&world.site(), "harvester-register", || world.describe());
    }

    #[test]
    #[ignore = "slow"]
    fn harvester_cluster() {
        let Some(world) = World::new() else { return };
        world.register_by_hand(FIRST, "harvester");
        let site = world.site().env("HL_VAR_WORKERS", "0").env("HL_VAR_CONTROL_PLANES", "1");
        survives_every_kill(&site, "harvester-cluster", || world.describe());
    }
}
