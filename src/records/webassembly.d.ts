// The part of the global that the engine uses. TypeScript declares it only beside the DOM.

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
