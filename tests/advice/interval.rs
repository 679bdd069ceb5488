//! How often to checkpoint.

use serde_json::Value;

use super::{assert_near, best_interval, efficiency, paused};
use crate::support::{CKPTRACE, Outcome, Sandbox, list, real};

const HOUR: f64 = 3600.0;

pub fn tests() -> Vec<libtest_mimic::Trial> {
    trials![
        the_textbook_examples_hold,
        every_figure_follows_its_formula,
        a_trace_gives_the_cost_the_restart_and_the_present_interval,
        times_read_as_people_type_them,
        bad_input_is_named,
        a_closed_pipe_ends_quietly,
    ]
}

fn advise(sandbox: &Sandbox, options: &str) -> Value {
    serde_json::from_str(&sandbox.shell(&format!("ckptrace interval {options} --format json")).stdout).unwrap()
}

fn the_textbook_examples_hold() {
    let sandbox = Sandbox::new();
    for (options, hours) in [("--cost 6min --mtbf 40h", 2.73), ("--cost 20min --mtbf 8h", 1.98)] {
        assert_near(&advise(&sandbox, options)["daly_simple_s"], hours * HOUR, 0.005 * HOUR);
        let shown = sandbox.shell(&format!("ckptrace interval {options}")).stdout;
        assert!(shown.lines().any(|line| line.contains("simple") && line.contains(&format!("{hours} h"))), "{shown}");
    }
    let of_nodes = advise(&sandbox, "--cost 6min --node-mtbf 200000h --nodes 5000");
    assert_eq!(of_nodes, advise(&sandbox, "--cost 6min --mtbf 40h"));
}

fn every_figure_follows_its_formula() {
    let advice = advise(&Sandbox::new(), "--cost 20min --mtbf 8h --restart 10min --solve 100h --current 30min");
    let (cost, mtbf, restart, solve): (f64, _, _, _) = (1200.0, 8.0 * HOUR, 600.0, 100.0 * HOUR);
    let (ratio, best) = (cost / (2.0 * mtbf), best_interval(cost, mtbf));
    let at = |interval| efficiency(interval, cost, mtbf, restart);
    assert_near(&advice["young_s"], (2.0 * cost * (mtbf + restart)).sqrt(), 1e-6);
    assert_near(&advice["daly_s"], (2.0 * cost * mtbf).sqrt() * (1.0 + ratio.sqrt() / 3.0 + ratio / 9.0) - cost, 1e-6);
    assert_near(&advice["exact_s"], best, 0.51);
    assert_near(&advice["efficiency"], at(best), 1e-8);
    assert_eq!(advice["command"], format!("dmtcp_launch -i {best} YOUR_COMMAND"));

    let wall = &advice["wall_time"];
    assert_near(&wall["total_s"], solve / at(best), 0.01);
    let parts = ["solve_s", "dump_s", "rework_s", "restart_s"].map(|part| real(&wall[part]));
    assert_near(&wall["total_s"], parts.iter().sum(), 1e-6);
    assert_near(&advice["current"]["lost_s"], solve / at(1800.0) - solve / at(best), 0.01);
    for wrong in list(&advice["wrong_mtbf"]) {
        assert_near(&wrong["efficiency"], efficiency(best, cost, real(&wrong["mtbf_s"]), restart), 1e-4);
    }
}

fn a_trace_gives_the_cost_the_restart_and_the_present_interval() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "trace", &[2.0, 3.0, 7.0], false);
    let advice = advise(&sandbox, "--trace trace --mtbf 1h");
    assert_near(&advice["cost_s"], 4.0, 1e-6);
    assert_near(&advice["measured"]["checkpoint"]["deviation_s"], 7f64.sqrt(), 1e-6);
    assert_near(&advice["restart_s"], 0.5, 1e-6);
    assert_near(&advice["current"]["interval_s"], 100.0, 1e-6);
    assert_eq!(advise(&sandbox, "--trace trace --mtbf 1h --restart 0s")["restart_s"], 0.0);
    let shown = sandbox.shell("ckptrace interval --trace trace --mtbf 1h").stdout;
    assert!(shown.contains("pause of 3 checkpoints, from 2.00 s to 7.00 s") && shown.contains("not synced"), "{shown}");
}

fn times_read_as_people_type_them() {
    let sandbox = Sandbox::new();
    for typed in ["90 min", "1h30m", "1.5H", "01:30:00", "5400s\r"] {
        assert_eq!(sandbox.json(&["interval", "--cost", "1s", "--mtbf", typed])["mtbf_s"], 5400.0, "{typed}");
    }
}

fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    paused(&sandbox, "idle", &[], false);
    let cases = [
        ("--cost 60 --mtbf 1h", "needs a unit"),
        ("--cost 1:30 --mtbf 1h", "ambiguous"),
        ("--cost 0s --mtbf 1h", "more than zero"),
        ("--cost 1s --mtbf 0h", "more than zero"),
        ("--cost -5s --mtbf 1h", "negative"),
        ("--cost 1s --mtbf 1h --restart -1s", "negative"),
        ("--cost NaN --mtbf 1h", "finite"),
        ("--cost 1s --mtbf 1e999h", "finite"),
        ("--cost 1s", "--mtbf"),
        ("--mtbf 1h", "--cost"),
        ("--cost 1s --node-mtbf 1y", "--nodes"),
        ("--cost 1s --node-mtbf 1y --nodes 0", "--nodes"),
        ("--cost 1s --trace idle --mtbf 1h", "cannot be used with"),
        ("--trace idle --mtbf 1h", "no checkpoint"),
        ("--trace nowhere --mtbf 1h", "nowhere"),
    ];
    for (options, cause) in cases {
        assert_eq!(sandbox.try_shell(&format!("ckptrace interval {options}")).failed_with(cause).stdout, "");
    }
}

fn a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    for format in ["text", "json"] {
        let (_, closed) = std::io::pipe().unwrap();
        let mut command = sandbox.command(CKPTRACE);
        command.args(["interval", "--cost", "1s", "--mtbf", "1h", "--format", format]).stdout(closed);
        assert_eq!(Outcome::of(&mut command).succeeded().stderr, "");
    }
}
