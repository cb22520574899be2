//! Statistical genetics for two jobs: ancestry-matched controls without sharing genotypes (SCoRe), and
//! association tests that know each haplotype's local ancestry (agricola).
//!
//! A module imports only from those listed before it: [`genome`], [`linalg`], [`stats`], [`formats`],
//! [`report`], then the jobs, which know nothing of each other. What the clinic page does not need sits
//! behind the default feature `native`.
//!
//! # Matched controls
//!
//! The pool's holder uses [`controls`], and the clinic [`cases`]. Only the summary and the counts pass between them.
//!
//! ```
//! use std::fs::File;
//! use std::io::Cursor;
//!
//! use tessera::cases::{self, Cohort, Coverage, Files, Named, Sharing, Thresholds};
//! use tessera::controls::{self, BuildOptions, Source};
//! use tessera::formats::{controls::Controls, plink::Fileset, pool, vcf};
//! use tessera::simulate::study;
//! use tessera::{progress::Silent, simd::Simd, stats::inflation::Limits};
//!
//! let (folder, study, simd) = (tempfile::tempdir()?, study::Study::new(3_000, 7), Simd::best());
//! let path = |name| folder.path().join(name);
//! let mut text = Vec::new();
//! study.write_pool(&path("biobank"), 1_000)?;
//! study.write_cases(&mut text, study::Cohort { people: 200, population: 0, seed: 1 })?;
//! let files = || Files::new(1, |_, _| vcf::Reader::new("cases.vcf", &text[..]));
//!
//! // The holder builds a pool, and publishes its basis.
//! let source = Source::from_plink(Fileset::open(&path("biobank"))?)?;
//! let private = (pool::PRIVATE_FILE, File::create(path(pool::PRIVATE_FILE))?);
//! let basis = controls::build(&source, BuildOptions::default(), private, simd, &Silent)?.basis;
//! basis.write(File::create(path(pool::BASIS_FILE))?)?;
//!
//! // The clinic summarises its cases.
//! let cohort = Cohort::read(files()?, basis, Coverage::default())?;
//! let prepared = cohort.prepare(&cohort.review(Thresholds::DEFAULT, simd)?, Sharing::default())?;
//!
//! // The holder answers with counts.
//! let (pool, mut zip) = (pool::Pool::open(folder.path())?, Cursor::new(Vec::new()));
//! let selection = controls::select(&pool, &prepared.summary, "cases.yaml")?;
//! controls::release(&pool, &selection, "controls.zip", &mut zip, simd)?;
//!
//! // The clinic tests.
//! let local = Named { file: "local.json", content: &prepared.local };
//! let counts = Named { file: "controls.zip", content: &Controls::read("controls.zip", zip)? };
//! let association = cases::associate(files()?, local, counts, Limits::DEFAULT)?;
//! let strongest = &association.strongest(1)[0].variant;
//! assert!(study.planted().any(|planted| planted == strongest));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # GWAS with local ancestry
//!
//! ```
//! use tessera::formats::{checkpoint::Checkpoint, plink::Fileset, table::Table, text::Lines};
//! use tessera::gwas::step1::{self, Resources, Step1};
//! use tessera::gwas::step2::{self, LocalAncestry, Step2};
//! use tessera::gwas::{Cohort, CohortSources, Genotypes, Notes, VariantFilter};
//! use tessera::simulate::admixed::{self, Design, Effect};
//! use tessera::{progress::Silent, simd::Simd};
//!
//! let (folder, simd, notes) = (tempfile::tempdir()?, Simd::best(), &mut Notes::default());
//! let path = |name| folder.path().join(name);
//! let design = Design { people: 2_000, chromosomes: 2, variants_per_chromosome: 50, ancestries: 2, seed: 1 };
//! let mut simulated = admixed::Cohort::new(design);
//! let heights = simulated.draw_trait(&[Effect { variant: 7, ancestry: Some(1), size: 0.8 }]);
//! let traits = admixed::table(design.people, &[("height", &heights)]);
//! simulated.write(&path("cohort"))?;
//!
//! let fileset = Fileset::open(&path("cohort"))?;
//! let traits = Table::read(Lines::new("traits.tsv", traits.as_bytes()))?;
//! let cohort = Cohort::assemble(&CohortSources::new(&fileset.people, &traits), simd, notes)?;
//! let (genotypes, all) = (Genotypes::new([Ok(fileset)].into_iter(), &cohort)?, VariantFilter::default());
//!
//! let scratch_folder = folder.path();
//! let resources = Resources { simd, progress: &Silent, memory_bytes: 1 << 30, level0_folder: None, scratch_folder };
//! let predictions = Step1::new(&cohort, &genotypes, all, &step1::Options::default(), resources, notes)?.run(notes)?;
//!
//! let ancestry = LocalAncestry::new(vec![path("cohort.lanc")], None, &cohort, &genotypes)?;
//! let (options, parts) = (step2::Options::default(), Checkpoint::open(path("parts"))?);
//! let mut tests = Step2::new(&cohort, &genotypes, &ancestry, all, &options, notes)?;
//! tests.condition_on(predictions, "step 1", simd)?;
//! tests.run(&parts, None, simd, &Silent)?;
//! let hits = tests.gather(&parts, &path("results"), notes)?;
//! assert_eq!(hits[0][0].id, "v7");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod error;
pub mod progress;
pub mod simd;

pub mod cases;
pub mod formats;
pub mod genome;
pub mod linalg;
pub mod report;
pub mod stats;

#[cfg(feature = "native")]
pub mod controls;
#[cfg(feature = "native")]
pub mod gwas;
#[cfg(feature = "native")]
pub mod simulate;
#[cfg(target_arch = "wasm32")]
mod web;

pub use error::{Error, Result};
