// Joins the steps. Whatever rests on a file is withdrawn when that file changes.

const OPTIONS = ["missing-as-reference", "platform"];

/** @type {Review | undefined} */
let review;
/** @type {Comparison | undefined} */
let comparison;
let isExample = false;

const fields = {
  cases: new FileField("cases-vcf", "the cases' VCF files", reset),
  basis: new FileField("basis", "the pool's basis", reset),
  regions: new FileField("regions", "the regions", reset),
  controls: new FileField("controls", "the holder's answer, controls.zip,", changeTest),
  local: new FileField("local", "your local record, local.json,", changeTest),
  testCases: new FileField("test-vcf", "the cases' VCF files", changeTest),
};

function reset() {
  // Their names are the same in every study, so nothing would show that they are the last one's.
  for (const field of [fields.controls, fields.local, fields.testCases]) field.clear();
  withdrawAll();
}

function changeTest() {
  if (isExample) withdrawAll();
  comparison?.close();
  element("error").replaceChildren();
}

function withdrawAll() {
  review?.close();
  comparison?.close();
  markExample(false);
  useSummary();
  element("error").replaceChildren();
  fields.controls.standIn([]);
  fields.testCases.standIn(fields.cases.chosen, "the files from step 1");
}

/** @param {boolean} isShown */
function markExample(isShown) {
  isExample = isShown;
  element("example-notice").hidden = !isShown;
}

/** @param {Summary} [summary] */
function useSummary(summary) {
  showSummary(summary);
  // The example's controls answer its first summary, whatever the user has changed since.
  if (isExample) return;
  comparison?.close();
  fields.local.standIn(summary ? [new File([summary.local], "the record from step 3")] : [], "the record from step 3");
}

/** @param {PrepareInputs} inputs */
function prepare(inputs) {
  review = new Review(useSummary);
  return review.start(inputs, reset);
}

function compare() {
  comparison?.close();
  const [[controls], [local], cases] = [fields.controls, fields.local, fields.testCases].map((field) => field.required());
  comparison = new Comparison();
  return comparison.start({ controls, local, cases });
}

async function prepareChosenFiles() {
  reset();
  const [cases, [basis]] = [fields.cases.required(), fields.basis.required()];
  const regions = fields.regions.chosen.length > 0 ? fields.regions.required()[0] : undefined;
  const [missingAsReference, platform] = OPTIONS.map((id) => input(id).checked);
  await prepare({ cases, basis, regions, missingAsReference, platform });
}

async function runExample() {
  const [cases, basis, local, controls] = await Promise.all(
    ["cases.vcf", "basis.tsv", "local.json", "controls.zip"].map(exampleFile),
  );
  for (const field of Object.values(fields)) field.clear();
  reset();
  markExample(true);
  fields.controls.standIn([controls], "the example's answer");
  fields.local.standIn([local], "the example's original record");
  fields.testCases.standIn([cases], "the example's cases");
  await prepare({ cases: [cases], basis, missingAsReference: false, platform: false });
  await compare();
  goTo("review-title");
}

const builtInBasis = embedded("built-in-basis");
if (builtInBasis.length > 0) fields.basis.standIn([new File([builtInBasis], "the built-in basis")], "the built-in basis");
for (const id of OPTIONS) Object.assign(input(id), { checked: false, onchange: reset });
element("remove-regions").onclick = () => {
  fields.regions.clear();
  reset();
};
element("prepare").onclick = () => attempt("choose-messages", "These files cannot be used yet.", prepareChosenFiles);
element("example").onclick = () => attempt("choose-messages", "The example failed.", runExample);
element("associate").onclick = () => attempt("test-messages", "There are no results.", async () => compare());
["scatter", "qq", "manhattan"].forEach(connectPlotSaving);
