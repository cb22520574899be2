declare namespace wasm_bindgen {
    /* tslint:disable */
    /* eslint-disable */

    export class Preparation {
        free(): void;
        [Symbol.dispose](): void;
        /**
         * An edit that fails changes nothing.
         */
        edit(edit: string): void;
        /**
         * The defaults, at a tier that the pool has.
         */
        first_thresholds(): string;
        /**
         * `progress` is called with the number of bytes of each read from `cases`.
         */
        constructor(cases: File[], basis: File, regions: File | null | undefined, missing_as_reference: boolean, platform: boolean, progress: Function);
        people(query: string): string;
        /**
         * Finds the clusters afresh. Limits that fail change nothing.
         */
        review(thresholds: string): void;
        /**
         * The review, with its summary or the reason why it allows none.
         */
        state(): string;
    }

    export class Results {
        free(): void;
        [Symbol.dispose](): void;
        /**
         * One of the files that `cases associate` writes.
         */
        file(name: string): Uint8Array;
        genes(query: string): string;
        /**
         * `progress` is called with the number of bytes of each read from `cases`.
         */
        constructor(cases: File[], local: File, controls: File, progress: Function);
        overview(): string;
        variants(query: string): string;
    }

    /**
     * A panic reaches JavaScript as a trap that has lost its message.
     */
    export function start(): void;

}
declare type InitInput = RequestInfo | URL | Response | BufferSource | WebAssembly.Module;

declare interface InitOutput {
    readonly memory: WebAssembly.Memory;
    readonly __wbg_preparation_free: (a: number, b: number) => void;
    readonly __wbg_results_free: (a: number, b: number) => void;
    readonly preparation_edit: (a: number, b: number, c: number) => [number, number];
    readonly preparation_first_thresholds: (a: number) => [number, number, number, number];
    readonly preparation_new: (a: number, b: number, c: any, d: number, e: number, f: number, g: any) => [number, number, number];
    readonly preparation_people: (a: number, b: number, c: number) => [number, number, number, number];
    readonly preparation_review: (a: number, b: number, c: number) => [number, number];
    readonly preparation_state: (a: number) => [number, number, number, number];
    readonly results_file: (a: number, b: number, c: number) => [number, number, number, number];
    readonly results_genes: (a: number, b: number, c: number) => [number, number, number, number];
    readonly results_new: (a: number, b: number, c: any, d: any, e: any) => [number, number, number];
    readonly results_overview: (a: number) => [number, number];
    readonly results_variants: (a: number, b: number, c: number) => [number, number, number, number];
    readonly start: () => void;
    readonly __wbindgen_malloc: (a: number, b: number) => number;
    readonly __wbindgen_realloc: (a: number, b: number, c: number, d: number) => number;
    readonly __wbindgen_free: (a: number, b: number, c: number) => void;
    readonly __wbindgen_exn_store: (a: number) => void;
    readonly __externref_table_alloc: () => number;
    readonly __wbindgen_externrefs: WebAssembly.Table;
    readonly __externref_table_dealloc: (a: number) => void;
    readonly __externref_drop_slice: (a: number, b: number) => void;
    readonly __wbindgen_start: () => void;
}

declare type SyncInitInput = BufferSource | WebAssembly.Module;

declare namespace wasm_bindgen {
    /**
     * Instantiates the given `module`, which can either be bytes or
     * a precompiled `WebAssembly.Module`.
     *
     * @param {{ module: SyncInitInput }} module - Passing `SyncInitInput` directly is deprecated.
     *
     * @returns {InitOutput}
     */
    export function initSync(module: { module: SyncInitInput } | SyncInitInput): InitOutput;
}

/**
 * If `module_or_path` is {RequestInfo} or {URL}, makes a request and
 * for everything else, calls `WebAssembly.instantiate` directly.
 *
 * @param {{ module_or_path: InitInput | Promise<InitInput> }} module_or_path - Passing `InitInput` directly is deprecated.
 *
 * @returns {Promise<InitOutput>}
 */
declare function wasm_bindgen (module_or_path?: { module_or_path: InitInput | Promise<InitInput> } | InitInput | Promise<InitInput>): Promise<InitOutput>;
