// The part of the `WebAssembly` global that Howdah uses. TypeScript declares that global only in its DOM library.

declare namespace WebAssembly {
  class Memory {
    constructor(limits: { initial: number; maximum: number });
    readonly buffer: ArrayBuffer;
  }
  interface Module {}
  const Module: new (bytes: Uint8Array) => object;
  class Instance {
    constructor(module: object, imports: object);
    readonly exports: unknown;
  }
  interface WebAssemblyInstantiatedSource {
    instance: Instance;
  }
}
