//! What the files that leave each side may tell, at the default settings.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;

use tessera::formats::controls::Controls;
use tessera::formats::pool::Pool;
use tessera::formats::summary::Summary;
use tessera::simulate::study::Cohort;

use crate::study::{ASSOCIATE, CASES, MATCH, is_record};
use crate::support::Folder;

#[test]
fn the_summary_holds_only_the_stated_fields() {
    let folder = Folder::with_controls();
    let text = folder.read("cases.yaml");
    let keys: Vec<&str> = text
        .lines()
        .filter_map(|line| line.trim_start_matches([' ', '-']).split_once(':'))
        .map(|pair| pair.0)
        .collect();
    let keys: Vec<&str> = keys.into_iter().filter(|key| !key.starts_with("\"chr")).collect();
    assert_eq!(
        keys.join(" "),
        "format version basis filters min_dp min_gq min_call_rate clusters id size mean US variants"
    );
    assert!(!text.contains("case"));
}

#[test]
fn the_site_list_does_not_show_which_sites_have_carriers() {
    let folder = Folder::with_study(Cohort { people: 20, ..CASES });
    folder.write("all.txt", (0..3_000).map(|index| format!("snp{index}\n")).collect::<String>());
    folder.tessera("pool build --plink biobank --sites all.txt --out pool").succeeds();
    folder.prepare("cases.vcf").succeeds();
    let from_joint_calls = folder.read("cases.yaml");

    // The same cases, in a file that also lists the sites at which nobody has ALT.
    let mut present = HashSet::new();
    folder.edit_cases(|columns| present.extend(is_record(columns).then(|| columns[..2].join("\t"))));
    let (mut complete, mut added) = (folder.read("cases.vcf"), 0);
    for site in folder.table("pool/basis.tsv") {
        let place = format!("{}\t{}", site["chrom"], site["pos"]);
        if !present.contains(&place) {
            complete +=
                &format!("{place}\t.\t{}\t{}\t.\t.\t.\tGT{}\n", site["ref"], site["alt"], "\t0/0".repeat(20));
            added += 1;
        }
    }
    assert!(added > 100, "{added}");
    folder.write("complete.vcf", complete);
    let listed = |vcf: &str| {
        folder.prepare(vcf).succeeds();
        Summary::read("", &folder.bytes("cases.yaml")[..]).unwrap().variants
    };
    let is_present = |site: &tessera::genome::Variant| {
        present.contains(&format!("{}\t{}", site.chromosome, site.position))
    };
    // Where coverage is known, sites without a carrier are listed like the others.
    folder.write("all.bed", (1..=22).map(|name| format!("{name}\t0\t50000000\n")).collect::<String>());
    let covered = listed("complete.vcf");
    assert!(covered.iter().filter(|site| !is_present(site)).count() == added);
    let in_regions = listed("cases.vcf --regions all.bed");
    assert!(covered.iter().all(|site| in_regions.contains(site)));
    // Nor does one leave the list for a FILTER or a call rate that it could not have without a carrier.
    let safe: HashSet<_> = listed("cases.vcf").into_iter().map(|site| site.position.to_string()).collect();
    let mut summaries = HashSet::new();
    for (column, poor) in [(6..7, "VQSR"), (9..14, "./."), (9..28, "./.")] {
        folder.edit_cases(|columns| {
            if columns[0] == "3" && !safe.contains(&columns[1]) {
                columns[column.clone()].fill(poor.to_owned());
            }
        });
        assert!(listed("edited.vcf --regions all.bed") == in_regions);
        folder.tessera(MATCH).succeeds();
        folder.tessera(&ASSOCIATE.replace("cases.vcf", "edited.vcf")).succeeds();
        summaries.insert(folder.read("cases.yaml"));
    }
    // The few who are called at such a site do not stand in for the others.
    assert_eq!(summaries.len(), 1);
    // Where it is not, a site that did get a record gains nothing by that.
    folder.write(
        "most.vcf",
        folder.read("complete.vcf").trim_end().rsplit_once('\n').unwrap().0.to_owned() + "\n",
    );
    assert!(listed("most.vcf").iter().all(is_present));

    // So few cases share one variance, and no correlations.
    let cluster = Summary::read("", from_joint_calls.as_bytes()).unwrap().clusters.remove(0);
    assert_eq!(
        cluster.factor.as_flattened().iter().map(|number| number.to_bits()).collect::<HashSet<_>>().len(),
        2
    );
}

#[test]
fn controls_are_nested_unions_of_cells_without_names_or_rare_variants() {
    let folder = Folder::with_controls();
    let mut archive = zip::ZipArchive::new(File::open(folder.path("controls.zip")).unwrap()).unwrap();
    let mut text = String::new();
    for entry in 0..archive.len() {
        archive.by_index(entry).unwrap().read_to_string(&mut text).unwrap();
    }
    assert!(!text.replace("tessera-controls", "").contains("control") && !text.contains("cell"));

    let controls = Controls::read("", File::open(folder.path("controls.zip")).unwrap()).unwrap();
    let sizes: Vec<u32> = controls.manifest.set_sizes().collect();
    assert!(sizes.len() > 2 && sizes[0] >= 100 && sizes.windows(2).all(|pair| pair[1] >= pair[0] + 50));
    for variant in 0..controls.variants.len() {
        assert!(
            controls
                .counts(variant)
                .windows(2)
                .all(|pair| (0..3).all(|dosage| pair[0].0[dosage] <= pair[1].0[dosage]))
        );
    }

    // A cell lies inside a set only if the set's counts can hold it at every site; such cells must fill the set.
    let pool = Pool::open(&folder.path("pool")).unwrap();
    let mut carriers = Vec::new();
    pool.for_each_variant(0, |stored| {
        let index = controls.variants.iter().position(|other| other == stored.variant);
        carriers.extend(index.map(|index| (index, stored.genotypes.to_dosages(pool.manifest.people))));
        Ok(())
    })
    .unwrap();
    for (set, &size) in sizes.iter().enumerate() {
        let fits = |cell: &&Vec<usize>| {
            let members = tessera::genome::bits::from_members(pool.manifest.people, cell.iter().copied());
            carriers.iter().all(|(index, dosages)| {
                let own = dosages.count(&members, cell.len() as u32);
                (0..3).all(|dosage| own.0[dosage] <= controls.counts(*index)[set].0[dosage])
            })
        };
        assert_eq!(pool.manifest.cells.iter().filter(fits).map(Vec::len).sum::<usize>(), size as usize);
    }
    assert!(pool.manifest.cells.iter().all(|cell| cell.len() >= 10));

    folder.plink2("--pfile biobank --geno-counts --out peer");
    let count = |row: &crate::support::Row, column: &str| row[column].parse::<u32>().unwrap();
    let counts = folder.table("peer.gcount");
    let common = counts
        .iter()
        .filter(|row| count(row, "HET_REF_ALT_CTS") + count(row, "TWO_ALT_GENO_CTS") >= 3)
        .count();
    assert!(controls.variants.len() == common && common < counts.len());
}

#[cfg(unix)]
#[test]
fn only_the_owner_can_read_the_pool_and_the_local_record() {
    use std::os::unix::fs::PermissionsExt;
    let folder = Folder::with_controls();
    for name in ["pool", "pool/pool.private", "local.json"] {
        assert_eq!(folder.path(name).metadata().unwrap().permissions().mode() & 0o077, 0, "{name}");
    }
}
