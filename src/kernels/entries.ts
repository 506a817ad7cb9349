// The two structures in a sort buffer. The sort moves only the fixed-size entries, and records stay where they are:
//
//     record   u32 key length, u32 value length, key, value
//     entry    u64 prefix of the key, u32 address of the record, u32 partition

export const ENTRY_BYTES: usize = 16;
export const RECORD_HEADER_BYTES: u32 = 8;

@unmanaged
export class StoredRecord {
  keyLength: u32;
  valueLength: u32;

  @inline get key(): usize {
    return changetype<usize>(this) + RECORD_HEADER_BYTES;
  }
}

@unmanaged
export class SortEntry {
  /** See `keyPrefixOf`. The radix sort replaces it with later bytes of the key as it goes deeper. */
  prefix: u64;
  record: StoredRecord;
  partition: u32;
}

// @inline
export function entryAt(address: usize): SortEntry {
  return changetype<SortEntry>(address);
}
