use ckptrace_shared::clock::scaled_ticks;
use ckptrace_shared::ranks::rank_in_environment;
use ckptrace_shared::several_nodes::{PLUGIN_NAME, place_for_plugin};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

/// What an interactive shell of Slurm's hands down.
const STALE: [(&str, &str); 5] =
    [("SLURM_PROCID", "0"), ("SLURM_JOB_ID", "7"), ("SLURM_STEP_ID", "0"), ("PMI_RANK", "0"), ("PMIX_RANK", "0")];

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_counter_gives_a_second_27_bits(hertz in 1_000_000..5_000_000_000u64, seconds in 0..1_000_000_000u64) {
        let second = scaled_ticks(hertz * (seconds + 1), hertz) - scaled_ticks(hertz * seconds, hertz);
        prop_assert!((1 << 26..=1 << 27).contains(&second), "{second}");
    }

    #[test]
    fn a_launchers_rank_wins_over_those_of_the_shell(
        stale in subsequence(STALE.to_vec(), 0..=STALE.len()),
        own in select(vec!["OMPI_COMM_WORLD_RANK", "MV2_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID"]),
        rank in 1..1_000_000u32,
    ) {
        let text = rank.to_string();
        let variable = |name: &[u8]| {
            let mut all = [(own, text.as_str())].into_iter().chain(stale.iter().copied());
            all.find(|(set, _)| set.as_bytes() == name).map(|(_, value)| value.as_bytes())
        };
        prop_assert_eq!(rank_in_environment(variable, None), Some(rank));
    }

    #[test]
    fn the_plugin_joins_the_last_list_once(
        before in vec(select(vec![&["-i", "60"][..], &["--with-plugin", "a.so"], &["--no-gzip"]]), 0..5),
        list in "[a-z/.:]{1,30}",
    ) {
        let before = before.concat();
        let place = |list: &str| {
            let words = [&before[..], &["--with-plugin", list, "./app"]].concat();
            place_for_plugin(words.into_iter().map(str::as_bytes))
        };
        prop_assert_eq!(place(&list), Some(before.len() + 1));
        prop_assert_eq!(place(&format!("{list}:/lib/{PLUGIN_NAME}")), None);
        prop_assert_eq!(place(&format!("/lib/libmana.so:{list}")), None);
    }
}
