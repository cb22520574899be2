use super::*;

const POSITIONS: [u32; 6] = [900, 1000, 1500, 1501, 2000, 2300];

/// Each variant's pairs for the people `b.1` and `a`, who are second and first in the genotype file.
fn expand(text: &'static str) -> Result<(Vec<String>, Uncovered)> {
    let bim: String = POSITIONS.iter().map(|position| format!("1 . 0 {position} G A\n")).collect();
    let variants = Variants::read(Lines::new("x.bim", bim.as_bytes()))?;
    let target = Target { variants: &variants, people_in_file: 2, indices: &[1, 0], ids: &["b.1", "a"] };
    let mut tracts = Tracts::default();
    let names = ["EUR", "AFR"].map(String::from);
    AncestryFile::new(Lines::new("f", text.as_bytes()))?.read_into(
        target,
        &names,
        &[Chromosome::Autosome(1)],
        &mut tracts,
    )?;
    tracts.changes.sort();
    let at = |variant, person| {
        let [first, second] =
            tracts.changes.iter().rfind(|c| c.person() == person && c.variant() <= variant).unwrap().pair();
        format!("{first}{second}")
    };
    Ok(((0..6).map(|variant| format!("{} {}", at(variant, 0), at(variant, 1))).collect(), tracts.uncovered))
}

const SWITCH_AFTER_MIDPOINT: [&str; 6] = ["11 01", "11 01", "11 01", "10 01", "10 01", "10 01"];

#[test]
fn lanc_stops_are_exclusive() {
    assert_eq!(expand("6 2\n6:01\n0:00 3:11 6:10\n").unwrap().0, SWITCH_AFTER_MIDPOINT);
}

#[test]
fn flare_markers_meet_at_the_midpoint_and_codes_follow_names() {
    let (pairs, uncovered) = expand(
        "##fileformat=VCFv4.2\n##ANCESTRY=<AFR=0,EUR=1>\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb.1\n\
         chr1\t1000\t.\tA\tG\t.\t.\t.\tGT:AN1:AN2\t0|1:1:0\t0|0:0:0\n\
         chr1\t2000\t.\tA\tG\t.\t.\t.\tGT:AN1:AN2:ANP1\t0|1:1:0:0,1\t0|0:0:1:1,0\n",
    )
    .unwrap();
    assert_eq!(pairs, SWITCH_AFTER_MIDPOINT);
    assert_eq!(uncovered, Uncovered { variants: 2, farthest_bases: 300 });
}

#[test]
fn rfmix_windows_give_a_shared_position_to_the_later_one_and_gnomix_windows_keep_their_ends() {
    let rfmix = "#Subpopulation order/codes: EUR=0\tAFR=1\n#chm\tspos\tepos\tsgpos\tegpos\tn snps\tb.1.0\tb.1.1\ta.0\ta.1\n\
                 1\t900\t1501\t0\t0\t3\t1\t1\t0\t1\n1\t1501\t2300\t0\t0\t3\t1\t0\t0\t1\n";
    let gnomix = "#Sub_population order/code: EUR=0\tAFR=1\n#chm\tspos\tepos\tsgpos\tegpos\tn snps\tb.1.0\tb.1.1\ta.0\ta.1\n\
                  1\t900\t1500\t0\t0\t3\t1\t1\t0\t1\n1\t1501\t2300\t0\t0\t3\t1\t0\t0\t1\n";
    for text in [rfmix, gnomix] {
        assert_eq!(
            expand(text).unwrap(),
            (SWITCH_AFTER_MIDPOINT.map(String::from).to_vec(), Uncovered::default())
        );
    }
}

#[test]
fn faults_name_their_cause() {
    for (text, cause) in [
        ("5 2\n", "f, line 1: describes 5 variants and 2 people, but its genotypes have 6 and 2"),
        ("6 2\n6:01\n", "f: ends after 1 of 2 people"),
        ("6 2\n6:01\n5:01\n", "f, line 3: the last run stops at 5, not at 6"),
        ("6 2\n6:01\n4:01 2:00 6:01\n", "f, line 3: the run 2:00 stops before"),
        ("6 2\n6:02\n6:01\n", "f, line 2: the run 6:02 has a code past the 2"),
        ("6 2\n6:0é\n6:01\n", "f, line 2: expected a run such as 40:01"),
        ("#codes: EUR=0\n#chm\t\t\t\t\t\ta.0\ta.1\n", "f: has no ancestry for \"b.1\""),
        ("#codes: EAS=0\n#chm\t\t\t\t\t\ta.0\ta.1\tb.1.0\tb.1.1\n", "f: has the ancestry \"EAS\""),
        (
            "#codes: EUR=0\n#chm\t\t\t\t\t\ta.0\ta.1\tb.1.0\tb.1.1\n1\t1\t2\t0\t0\t1\t0\t0\n",
            "f, line 3: expected 2 people",
        ),
    ] {
        let message = expand(text).unwrap_err().to_string();
        assert!(message.starts_with(cause), "{message}");
    }
}
