declare namespace wasm_bindgen {
    /* tslint:disable */
    /* eslint-disable */

    export class Associated {
        private constructor();
        free(): void;
        [Symbol.dispose](): void;
        report: string;
        result: string;
        variants: string;
        verdict: string;
    }

    export class Prepared {
        private constructor();
        free(): void;
        [Symbol.dispose](): void;
        local: string;
        notes: string[];
        summary: string;
    }

    export function associate(vcf: File, local: File, controls: File, progress: Function): Associated;

    /**
     * `progress` is called with the share of the VCF that has been read.
     */
    export function prepare(vcf: File, basis: File, missing_as_reference: boolean, progress: Function): Prepared;

}
declare type InitInput = RequestInfo | URL | Response | BufferSource | WebAssembly.Module;

declare interface InitOutput {
    readonly memory: WebAssembly.Memory;
    readonly __wbg_associated_free: (a: number, b: number) => void;
    readonly __wbg_get_associated_report: (a: number) => [number, number];
    readonly __wbg_get_associated_result: (a: number) => [number, number];
    readonly __wbg_get_associated_variants: (a: number) => [number, number];
    readonly __wbg_get_associated_verdict: (a: number) => [number, number];
    readonly __wbg_get_prepared_local: (a: number) => [number, number];
    readonly __wbg_get_prepared_notes: (a: number) => [number, number];
    readonly __wbg_get_prepared_summary: (a: number) => [number, number];
    readonly __wbg_prepared_free: (a: number, b: number) => void;
    readonly __wbg_set_associated_report: (a: number, b: number, c: number) => void;
    readonly __wbg_set_associated_result: (a: number, b: number, c: number) => void;
    readonly __wbg_set_associated_variants: (a: number, b: number, c: number) => void;
    readonly __wbg_set_associated_verdict: (a: number, b: number, c: number) => void;
    readonly __wbg_set_prepared_local: (a: number, b: number, c: number) => void;
    readonly __wbg_set_prepared_notes: (a: number, b: number, c: number) => void;
    readonly __wbg_set_prepared_summary: (a: number, b: number, c: number) => void;
    readonly associate: (a: any, b: any, c: any, d: any) => [number, number, number];
    readonly prepare: (a: any, b: any, c: number, d: any) => [number, number, number];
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
