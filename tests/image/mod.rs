//! `ckptrace image`, on the images that each installed DMTCP writes.

use serde_json::Value;

use crate::dmtcp::scene::Scene;
use crate::support::synthetic::MIB;
use crate::support::tools::{self, Dmtcp, Mpi};
use crate::support::{Sandbox, list, needs, number};

pub fn tests() -> Vec<libtest_mimic::Trial> {
    let can_run = &needs::programs(&["gcc", "gzip"]);
    let of_job = ["gzip", "no-gzip"].map(|way| {
        let test = move |dmtcp: &Dmtcp| every_image_of_a_job_adds_up(dmtcp, way);
        tools::with_each_dmtcp(&format!("image::a_job_adds_up::{way}"), can_run.and(needs::mpich()), test)
    });
    let others = [
        tools::with_each_dmtcp("image::generations_are_compared", can_run, generations_are_compared),
        tools::with_each_dmtcp("image::damage_is_named", can_run, damage_is_named),
        tools::with_each_dmtcp("image::a_restored_program_is_recognized", can_run, a_restored_program_is_recognized),
        tools::with_each_dmtcp(
            "image::advice_saves_what_it_says_and_restarts",
            can_run.and(needs::programs(&["zstd", "tar"])),
            advice_saves_what_it_says_and_restarts,
        ),
        trials![other_files_are_named: ["gzip"]],
    ];
    of_job.into_iter().chain(others).flatten().collect()
}

/// What `command` prints about `image`, which it knows as `$image`.
fn figure(sandbox: &Sandbox, image: &Value, command: &str) -> u64 {
    sandbox.shell(&format!("image={}; {command}", image["path"])).stdout.trim().parse().unwrap()
}

fn every_image_of_a_job_adds_up(dmtcp: &Dmtcp, way: &str) {
    let (sandbox, mpi) = (Sandbox::new(), Mpi::mpich().unwrap());
    mpi.compile(&sandbox, "holder.c", &["-DWITH_MPI"]);
    let script = format!(
        "coordinator
         dmtcp_launch --{way} mpiexec -n 4 ./holder -a 64 &
         for rank in 0 1 2 3; do await test -e ready.$rank; done
         checkpoint 6; kill_job; wait"
    );
    sandbox.job(&[&dmtcp.bin, &mpi.bin], &script);
    // Six images hold ten times as much as this.
    let limited = sandbox.shell("ulimit -d 65536; ckptrace image ckpt_*.dmtcp --format json");
    let images: Value = serde_json::from_str(&limited.stdout).unwrap();
    assert_eq!(list(&images).len(), 6);
    for image in list(&images) {
        let logical = figure(&sandbox, image, "zcat -f $image | wc -c");
        assert_eq!(image["categories"].as_object().unwrap().values().map(number).sum::<u64>(), logical, "{image}");
        assert_eq!(image["logical_bytes"], logical);
        assert_eq!(image["stored_bytes"], figure(&sandbox, image, "stat -c %s $image"));
        for category in ["heap", "stacks", "program", "libraries", "dmtcp", "headers"] {
            assert!(number(&image["categories"][category]) > 0, "{category}: {image}");
        }
    }

    let ranks: Vec<_> = list(&images).iter().filter(|image| image["program"] == "holder").collect();
    assert_eq!(ranks.len(), 4);
    for rank in &ranks {
        let array = &rank["regions"][0];
        // malloc puts its own header before the array, which takes one more page.
        assert!(array["category"] == "anonymous" && array["bytes"] == 64 * MIB + 4096, "{array}");
        assert!(number(&rank["categories"]["mpi_shared_memory"]) > 0, "{rank}");
        assert!(rank["libraries"].as_object().unwrap().keys().any(|library| library.contains("libmpi")), "{rank}");
    }
    let repeats_the_array = |rank: &&Value| rank["regions"][0]["duplicate_bytes"].as_u64() >= Some(64 * MIB);
    assert_eq!(ranks.iter().map(repeats_the_array).collect::<Vec<_>>(), [false, true, true, true]);
    let gzipped = figure(&sandbox, ranks[0], "zcat -f $image | gzip -1 | wc -c");
    assert!(number(&ranks[0]["total"]["estimated_gzip_bytes"]).abs_diff(gzipped) < gzipped / 10, "{}", ranks[0]);
}

/// `1.dmtcp` with an array of 16 MiB, and `2.dmtcp` of the same process with 8 MiB more.
fn two_generations(dmtcp: &Dmtcp) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.compile("holder.c", &[]);
    let script = "coordinator
        dmtcp_launch --no-gzip ./holder -a 16 -g 8 &
        await test -e ready.0; checkpoint 1; mv ckpt_*.dmtcp 1.dmtcp
        touch grow; await test ! -e grow; checkpoint 1; mv ckpt_*.dmtcp 2.dmtcp
        kill_job; wait";
    sandbox.job(&[&dmtcp.bin], script);
    sandbox
}

fn generations_are_compared(dmtcp: &Dmtcp) {
    let sandbox = two_generations(dmtcp);
    let images = sandbox.json(&["image", "1.dmtcp", "2.dmtcp"]);
    assert!(images[0]["total"]["unchanged_bytes"].is_null() && images[0]["process"] == images[1]["process"]);
    let unchanged = |mebibytes: u64| {
        let array = list(&images[1]["regions"]).iter().find(|region| region["bytes"] == mebibytes * MIB + 4096);
        number(&array.unwrap_or_else(|| panic!("{}", images[1]["regions"]))["unchanged_bytes"])
    };
    assert_eq!([unchanged(16), unchanged(8)], [16 * MIB + 4096, 0]);
    assert!(sandbox.ckptrace(&["image", "1.dmtcp", "2.dmtcp"]).stdout.contains("is unchanged from an earlier one"));
}

fn a_restored_program_is_recognized(dmtcp: &Dmtcp) {
    let sandbox = Sandbox::new();
    sandbox.compile("static_array.c", &[]);
    let script = "coordinator
        dmtcp_launch --no-gzip ./static_array &
        await test -e ready; checkpoint 1; kill_job; wait; cp ckpt_*.dmtcp first.dmtcp
        dmtcp_restart ckpt_*.dmtcp &
        checkpoint 1; kill_job; wait; mv ckpt_*.dmtcp second.dmtcp";
    sandbox.job(&[&dmtcp.bin], script);
    for image in list(&sandbox.json(&["image", "first.dmtcp", "second.dmtcp"])) {
        assert_eq!(image["executable"], sandbox.path("static_array").to_str().unwrap());
        assert!((30 * MIB..31 * MIB).contains(&number(&image["categories"]["program"])), "{}", image["regions"]);
    }
}

fn damage_is_named(dmtcp: &Dmtcp) {
    let sandbox = two_generations(dmtcp);
    let cases = [
        ("head -c 100 1.dmtcp", "cut short"),
        ("head -c 5000000 1.dmtcp", "cut short"),
        ("head -c -1 1.dmtcp", "cut short"),
        ("gzip -1 <1.dmtcp | head -c -20", "cut short"),
        ("printf DMTCP_CHECKPOINT_IMAGE_v9; tail -c +26 1.dmtcp", "unknown image version (v9.0)"),
        ("head -c 8192 1.dmtcp; tail -c +8193 1.dmtcp | tr '\\0' '\\377'", "damaged"),
    ];
    for (recipe, cause) in cases {
        let outcome = sandbox.try_shell(&format!("({recipe}) >bad; ckptrace image bad 2.dmtcp")).failed_with(cause);
        assert!(outcome.stderr.contains("bad: ") && outcome.stdout.starts_with("2.dmtcp holds"), "{outcome:?}");
    }
    let name = "a\x1b[2J\n.dmtcp";
    std::fs::rename(sandbox.path("1.dmtcp"), sandbox.path(name)).unwrap();
    assert!(!sandbox.ckptrace(&["image", "2.dmtcp", name]).stdout.contains('\x1b'));
    assert_eq!(sandbox.json(&["image", name])[0]["path"], name);
}

fn other_files_are_named() {
    let sandbox = Sandbox::new();
    sandbox.shell("touch empty; mkdir folder; echo '#!/bin/sh' >script; gzip -k script");
    let cases = [
        ("empty", "is empty"),
        ("script", "not a DMTCP image"),
        ("script.gz", "not a DMTCP image"),
        ("/dev/zero", "not a DMTCP image"),
        ("folder", "no ckpt_*.dmtcp"),
        ("missing", "No such file"),
    ];
    for (file, cause) in cases {
        assert!(sandbox.try_ckptrace(&["image", file]).failed_with(cause).stderr.contains(file));
    }
}

/// `scripts/bench/advice.sh` tries the advice that saves time.
fn advice_saves_what_it_says_and_restarts(dmtcp: &Dmtcp) {
    let scene = Scene::single(dmtcp);
    let job = |launch: &str, name: &str| {
        let launch = launch.replace("YOUR_COMMAND", "sh -c './stepper 4 & ./stepper 4; wait'");
        scene.play(&format!(
            "rm -rf ckpt_* done-0; coordinator; in_background {launch}; step 0; checkpoint 3; crash; measure {name}"
        ));
        scene.sizes(name).values().map(|size| size.stored).sum::<u64>() as f64
    };
    let assert_holds = |advice: &Value, saved: f64| {
        assert!((saved / number(&advice["bytes_saved"]) as f64 - 1.0).abs() < 0.25, "{saved} by {advice}");
        scene.play("coordinator; in_background dmtcp_restart ckpt_*.dmtcp; await running 3; finish");
    };
    let plain = job("dmtcp_launch --no-gzip YOUR_COMMAND", "plain");
    let savings = scene.sandbox.json(&["image", ".", "--advice", "--speed", "10 MB/s"]);
    let advice = |kind: &str| list(&savings["findings"]).iter().find(|it| it["kind"] == kind).expect(kind);
    assert_eq!(
        Vec::from_iter(list(&savings["compressors"]).iter().map(|it| it["restarts"] == true)),
        [true, true, false, false]
    );

    let pack = advice("archive")["command"].as_str().unwrap();
    scene.sandbox.shell(&format!("umask 022; {pack} && rm ckpt_*.dmtcp && {}", unpack(advice("archive"))));
    assert_holds(advice("archive"), plain - scene.sandbox.size("images.tar.zst") as f64);
    assert_holds(advice("gzip"), plain - job(advice("gzip")["command"].as_str().unwrap(), "gzip"));
    packing_exposes_and_changes_nothing(&scene);
}

fn unpack(archive: &Value) -> &str {
    archive["evidence"].as_str().unwrap().split('`').nth(1).unwrap()
}

/// The folder has compressed images, and an older archive.
fn packing_exposes_and_changes_nothing(scene: &Scene) {
    let sandbox = &scene.sandbox;
    let savings = sandbox.json(&["image", ".", "--advice"]);
    let archive = list(&savings["findings"]).iter().find(|it| it["kind"] == "archive").unwrap();
    let (pack, unpack) = (archive["command"].as_str().unwrap(), unpack(archive));
    let files = || sandbox.shell("cksum ckpt_* images.*; stat -c %a ckpt_* images.*").stdout;
    let before = files();
    sandbox.try_shell(pack).failed_with("exists");
    sandbox.shell(&format!("rm images.tar.zst; umask 022; {pack}"));
    sandbox.try_shell(unpack).failed_with("exists");
    let but_the_archive =
        |files: String| Vec::from_iter(files.lines().filter(|it| !it.ends_with("zst")).map(String::from));
    assert_eq!(but_the_archive(files()), but_the_archive(before));
    let modes = sandbox.shell(&format!("umask 022; rm ckpt_*; {unpack}; stat -c %a ckpt_* images.* | sort -u")).stdout;
    assert_eq!(modes, "600\n");
    scene.play("coordinator; in_background dmtcp_restart ckpt_*.dmtcp; await running 3; finish");
}
