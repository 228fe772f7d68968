import { join } from 'node:path';
import { replaceFile, type Disk, type DiskFile } from '../disk.js';
import { present } from '../errors.js';
import type { DrainedSegments } from './drained.js';
import { jsonRecord, RecordType } from './record.js';
import type { Recovered } from './recovery.js';
import { newMarker, newSegment, type Segment } from './segment.js';
import type { LedgerState } from './state.js';

/** Room for a few thousand take records. */
const RESERVE_BYTES = 1 << 20;

/**
 * The writing end of the log. After any throw it is as if the call had not been made, and it may be made again: bytes
 * whose write or sync failed are cut off and never counted on.
 */
export class LogFile {
  hasReserve = false;
  needsSeal = false;
  /** Whether the newest segment was made from a drained one, and so takes as much room. */
  isInSpare = false;
  /** Known ahead, so that records can be made ready for the next segment. */
  nextMarker = newMarker();
  private file: DiskFile | undefined;
  /** Where the next record goes: after the durable records and perhaps a seal. */
  private end = 0;
  private snapshotLength = 0;
  private needsCut = false;
  private needsFolderSync = false;

  constructor(
    private readonly disk: Disk,
    private readonly folder: string,
    private readonly segments: Segment[],
    private readonly state: LedgerState,
    readonly drained: DrainedSegments,
  ) {}

  get segment(): Segment {
    return present(this.segments.at(-1));
  }

  /** Bytes appended to the newest segment, its snapshots aside. */
  get appendedBytes(): number {
    return this.end - this.snapshotLength;
  }

  /** Goes on where recovery ended. */
  async resume({ sealedLength, length }: Recovered): Promise<void> {
    // A segment that a killed process renamed into place may not be durable yet.
    await this.disk.syncFolder(this.folder);
    await this.disk.remove(this.draftPath);
    const file = (this.file = await this.disk.open(this.segment.path, 'update'));
    await file.truncate(length);
    // After a failed sync the kernel shows bytes that it will never store, unless they are written again.
    await file.write([await file.read(sealedLength, length - sealedLength)], sealedLength);
    await file.sync();
    this.end = this.segment.length = length;
    this.needsSeal = true;
    this.hasReserve = (await this.disk.stat(this.reservePath))?.size === RESERVE_BYTES;
  }

  async append(records: readonly Buffer[]): Promise<void> {
    const file = await this.repaired();
    const buffers = this.needsSeal ? [this.sealRecord(this.segment), ...records] : records;
    this.needsCut = true;
    // A new segment's name waits for the disk beside its first group, not before it.
    const steps = [file.write(buffers, this.end).then(() => file.sync()), this.syncName()];
    for (const step of await Promise.allSettled(steps)) if (step.status === 'rejected') throw step.reason;
    this.needsCut = false;
    this.needsSeal = true;
    this.end += buffers.reduce((sum, buffer) => sum + buffer.length, 0);
  }

  /** Lets readers see what was appended; call it in the same turn in which the state takes those records in. */
  publish(): void {
    this.segment.length = this.end;
  }

  /** Seals the last group without waiting for another. It needs no sync: a lost seal only makes that group doubtful. */
  async seal(): Promise<void> {
    if (!this.needsSeal) return;
    const [file, record] = [await this.repaired(), this.sealRecord(this.segment)];
    this.needsCut = true;
    await file.write([record], this.end);
    this.needsCut = this.needsSeal = false;
    this.end += record.length;
  }

  /**
   * Starts a segment, which appears whole or not at all.
   * @param room `spare`: a drained segment, if one is at hand. `reserve`: for when the disk has no other blocks.
   */
  async roll(room: 'new' | 'spare' | 'reserve' = 'new'): Promise<void> {
    if (this.file) await this.repaired();
    await this.syncName();
    const id = (this.segments.at(-1)?.id ?? 0) + 1;
    const segment = newSegment(this.folder, id, this.state.nextSequence, this.nextMarker);
    const snapshot = jsonRecord(segment.marker, RecordType.snapshot, this.state);
    const opening = Buffer.concat([snapshot, snapshot, this.sealRecord(segment)]);
    const draft = room === 'reserve' ? this.reservePath : this.draftPath;
    const isReused = room === 'reserve' || (room === 'spare' && (await this.draftFromSpare()));
    if (!isReused) await this.disk.remove(draft);
    const file = await this.disk.open(draft, isReused ? 'update' : 'create-private');
    try {
      await file.write([opening], 0);
      await file.sync();
      await this.disk.rename(draft, segment.path);
    } catch (error) {
      await file.close();
      throw error;
    } finally {
      this.nextMarker = newMarker();
    }

    const previous = this.file;
    this.file = file;
    this.segments.push(segment);
    this.end = this.snapshotLength = segment.length = opening.length;
    [this.needsSeal, this.needsFolderSync] = [false, true];
    this.isInSpare = isReused && room === 'spare';
    if (room === 'reserve') this.hasReserve = false;
    await previous?.close();
  }

  async makeReserve(): Promise<void> {
    await replaceFile(this.disk, this.reservePath, [Buffer.alloc(RESERVE_BYTES)]).catch(async (error: unknown) => {
      await this.disk.remove(`${this.reservePath}.new`);
      throw error;
    });
    this.hasReserve = true;
  }

  /** Whether the newest segment's name is durable, so that older ones can go. */
  get standsAlone(): boolean {
    return !this.needsFolderSync;
  }

  async close(): Promise<void> {
    await this.drained.close();
    await this.file?.close();
  }

  private get draftPath(): string {
    return join(this.folder, 'segment.new');
  }

  private get reservePath(): string {
    return join(this.folder, 'reserve');
  }

  private async draftFromSpare(): Promise<boolean> {
    const spare = this.drained.takeSpare();
    if (spare === undefined) return false;
    await this.disk.rename(spare, this.draftPath).catch((error: unknown) => {
      this.drained.delete(spare);
      throw error;
    });
    return true;
  }

  private sealRecord({ marker }: Segment): Buffer {
    return jsonRecord(marker, RecordType.seal, this.state.nextSequence);
  }

  private async syncName(): Promise<void> {
    if (this.needsFolderSync) await this.disk.syncFolder(this.folder);
    this.needsFolderSync = false;
  }

  private async repaired(): Promise<DiskFile> {
    const file = present(this.file);
    if (this.needsCut) {
      // The last seal was not durable either, so it goes too.
      this.end = this.segment.length ?? 0;
      this.needsSeal = true;
      await file.truncate(this.end);
      await file.sync();
    }
    this.needsCut = false;
    return file;
  }
}
