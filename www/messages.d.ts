/** What the page and its worker tell each other. The answers are made in src/web. */

interface Thresholds {
  filters: { min_dp: number; min_gq: number; min_call_rate: number };
  max_kinship: number;
  outlier_sd: number;
}

type Edit =
  | { kind: "merge"; id: number; other: number }
  | { kind: "split"; id: number }
  | { kind: "rename"; id: number; name: string }
  | { kind: "exclude"; id: number; is_excluded: boolean };

interface Cluster {
  id: number;
  name: string;
  members: number[];
  is_excluded: boolean;
}

interface Summary {
  /** Each key of the YAML with all of its text. */
  fields: [string, string][];
  local: string;
  report: string;
  notes: string[];
  sites: number;
}

interface ReviewState {
  review: {
    thresholds: Thresholds;
    people: { name: string; coordinates: number[] }[];
    clusters: { list: Cluster[] };
    notes: string[];
  };
  /** By person: why they are in no cluster. */
  reasons: (string | null)[];
  min_cluster_size: number;
  summary: Summary | { refusal: string };
}

interface Overview {
  verdict: "calibrated" | "unverified" | "inflated";
  explanation: string;
  clusters: string[];
  notes: string[];
  genes: { are_tested: boolean; are_calibrated: boolean; explanation: string };
  /** The chances have a row for each frequency. */
  power: { frequencies: number[]; odds_ratios: number[]; chances: number[][] };
  qq: string;
  manhattan: string;
}

interface Query {
  search: string;
  column: number;
  descending: boolean;
  page: number;
}

interface TablePage {
  titles: string[];
  rows: string[][];
  first: number;
  found: number;
}

interface PrepareInputs {
  cases: File[];
  basis: File;
  regions?: File;
  missingAsReference: boolean;
  platform: boolean;
}

interface TestInputs {
  cases: File[];
  local: File;
  controls: File;
}

/** What the worker does on request. */
interface Methods {
  /** Returns the defaults. */
  read(inputs: PrepareInputs): Thresholds;
  review(thresholds: Thresholds): ReviewState;
  edit(edit: Edit): ReviewState;
  people(query: Query): TablePage;
  associate(inputs: TestInputs): Overview;
  variants(query: Query): TablePage;
  genes(query: Query): TablePage;
  file(name: string): Uint8Array;
}

type Call = { module: BufferSource } | { method: keyof Methods; argument: never };

/** Each request gets one value or error, in order. */
type Reply = { bytesRead: number } | { value: unknown } | { error: string };
