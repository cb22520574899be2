//! Changes to the inputs or the machine that must change no result.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use tessera::genome::{Calls, Subset, bits};
use tessera::simd::Simd;
use tessera::simulate::admixed::Design;

use crate::admixed::{BINARY, INPUTS, QUANTITATIVE, SMALL, Study, assert_close, assert_same, number};

#[test]
fn threads_vector_instructions_and_the_size_of_parts_change_nothing() {
    let study = Study::new(Design { people: 2500, variants_per_chromosome: 150, ..SMALL });
    for traits in [QUANTITATIVE, BINARY] {
        let expected = study.results(&format!("{traits} --threads 1"));
        assert_eq!(study.results(&format!("{traits} --threads 5")), expected);
        for simd in Simd::supported() {
            assert_same(
                &study.results(&format!(
                    "{traits} --simd {} --max-rows 70 --block-size 9",
                    simd.level().name()
                )),
                &expected,
                "",
                1e-5,
            );
        }
    }
}

#[test]
fn swapping_ref_and_alt_only_turns_the_signs() {
    let mut study = Study::new(SMALL);
    let modes = [QUANTITATIVE.into(), BINARY.into(), format!("{BINARY} --test-type wald")];
    let before = modes.clone().map(|flags| study.results(&flags));
    for Calls { first, second, missing, .. } in &mut study.cohort.calls {
        for plane in [first, second] {
            plane.iter_mut().zip(&*missing).for_each(|(word, missing)| *word = !(*word | missing));
            bits::clear_padding(plane, SMALL.people);
        }
    }
    study.save();
    for (flags, before) in modes.iter().zip(before) {
        let after = study.results(flags);
        assert_same(&after, &before, "LOG10P", 1e-3);
        after.iter().zip(&before).for_each(|(after, before)| {
            assert_close(number(after, "BETA_1"), -number(before, "BETA_1"), 1e-3, flags)
        });
    }
}

#[test]
fn the_order_of_variants_changes_no_test() {
    for seed in 0..3 {
        let mut study = Study::new(Design { seed, ..SMALL });
        let modes = [QUANTITATIVE.to_owned(), format!("{BINARY} --test-type wald")];
        let results = |study: &Study, flags: &str| {
            let mut rows = study.results(flags);
            rows.sort_by_key(|row| row["ID"].clone());
            rows
        };
        let before = modes.each_ref().map(|flags| results(&study, flags));
        let mut order = Vec::from_iter(0..study.cohort.calls.len());
        order.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(seed));
        let pvar = study.folder.read("c.pvar");
        let lines: Vec<&str> = pvar.split_inclusive('\n').collect();
        study.cohort.calls = order.iter().map(|&variant| study.cohort.calls[variant].clone()).collect();
        study.cohort.ancestry = order.iter().map(|&variant| study.cohort.ancestry[variant].clone()).collect();
        study.save();
        study.folder.write(
            "c.pvar",
            order.iter().fold(lines[0].to_owned(), |text, variant| text + lines[variant + 1]),
        );
        for (flags, before) in modes.iter().zip(before) {
            assert_same(&results(&study, flags), &before, "LOG10P", 1e-4);
        }
    }
}

#[test]
fn relabelling_ancestries_changes_nothing() {
    let mut study = Study::new(SMALL);
    let before = [QUANTITATIVE, BINARY].map(|traits| study.results(&format!("{traits} --ancestries A,B,C")));
    study.cohort.ancestry.iter_mut().flatten().flatten().for_each(|code| *code = (*code + 1) % 3);
    study.save();
    for (traits, before) in [QUANTITATIVE, BINARY].iter().zip(before) {
        assert_same(&study.results(&format!("{traits} --ancestries C,A,B")), &before, "LOG10P", 1e-4);
    }
}

#[test]
fn the_order_of_people_changes_nothing_in_either_step() {
    let mut study = Study::new(SMALL);
    let run = |study: &Study, traits: &str| {
        study.folder.tessera(&format!("step1 {INPUTS} {traits} --output fit")).succeeds();
        study.results(&format!("{traits} --step1-prefix fit"))
    };
    let before = [QUANTITATIVE, BINARY].map(|traits| run(&study, traits));
    let (covariates, reversed) =
        (study.folder.read("c.covariates.tsv"), Subset::new(SMALL.people, (0..SMALL.people).rev().collect()));
    study.cohort.calls.iter_mut().for_each(|calls| reversed.take_calls(Simd::best(), &calls.clone(), calls));
    study.cohort.ancestry.iter_mut().for_each(|pairs| pairs.reverse());
    study.save();
    study.folder.write("c.covariates.tsv", covariates);
    study.folder.write(
        "c.psam",
        (0..SMALL.people).rev().fold("#IID\n".to_owned(), |text, person| format!("{text}p{person}\n")),
    );
    for (traits, before) in [QUANTITATIVE, BINARY].iter().zip(before) {
        assert_same(&run(&study, traits), &before, "LOG10P", 1e-3);
    }
}
