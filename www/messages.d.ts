/** What the page and its worker tell each other. */

type Job =
  | { kind: "prepare"; vcf: File; basis: File; missingAsReference: boolean }
  | { kind: "associate"; vcf: File; local: File; controls: File };

interface Outcome {
  /** The text of each download, by the id of its link. */
  downloads: Record<string, string>;
  notes: string[];
}

type Reply = { progress: number } | { outcome: Outcome } | { error: string };
