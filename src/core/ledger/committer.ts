import { sleep, Wakeup } from '../clock.js';
import { backoffMs, type Context } from '../context.js';
import type { Mark } from '../cursors.js';
import { codeOf, messageOf } from '../errors.js';
import type { Batch } from '../batch.js';
import type { Run } from '../kinds/channel.js';
import type { LogFile } from './log-file.js';
import { encodePuts } from './put-record.js';
import { jsonRecord, RecordType } from './record.js';
import type { LedgerState, Take } from './state.js';
import { Waiting } from './waiting.js';

interface Put {
  batch: Batch;
  arrivedAt: number;
  mark: Mark | undefined;
  transactionSize: number | undefined;
}

/** A put with its records, which hold for one segment. */
interface EncodedPut {
  run: Run;
  mark: Mark | undefined;
  transactionSize: number | undefined;
  marker: number;
  records: Buffer[];
}

interface CommitterOptions {
  folder: string;
  origin: string;
  segmentBytes: number;
  /** Called in the turn in which a group becomes part of the state. */
  committed(runs: Run[], bytes: number): void;
}

const ATTEMPTS_WHILE_CLOSING = 3;
const SEAL_AFTER_MS = 5;

/** Group commit: one write and one sync for all that is waiting. A failed group is tried again until it succeeds. */
export class Committer {
  /** Set while puts cannot be written. Takes are then written by themselves, so the channel still drains. */
  putsFailing = false;
  private readonly puts = new Waiting<EncodedPut>();
  private readonly takes = new Waiting<Take>();
  private readonly work = new Wakeup();
  private readonly closing = new AbortController();
  private readonly running: Promise<void>;
  private nextSequence: number;
  private bytesInFlight = 0;
  private rollWanted = false;
  private isClosed = false;

  constructor(
    private readonly log: LogFile,
    private readonly state: LedgerState,
    private readonly context: Pick<Context, 'clock' | 'health'>,
    private readonly options: CommitterOptions,
  ) {
    this.nextSequence = state.nextSequence;
    this.running = this.run();
  }

  /** Encodes at once, while the disk is busy with earlier groups, for the segment that the put is likely to go to. */
  put({ batch, arrivedAt, mark, transactionSize }: Put): Promise<void> {
    const { log, options } = this;
    const run = { batch, origin: options.origin, sequence: this.nextSequence, arrivedAt };
    const rollsFirst = log.appendedBytes + this.bytesInFlight + this.puts.bytesAhead >= options.segmentBytes;
    const marker = rollsFirst ? log.nextMarker : log.segment.marker;
    const records = encodePuts(marker, run, mark, transactionSize);
    this.nextSequence += batch.length;
    return this.add(this.puts, { run, mark, transactionSize, marker, records }, batch.byteLength);
  }

  take = (take: Take) => this.add(this.takes, take);

  /** Starts a new segment, so that the present one can be deleted. */
  roll(): Promise<void> {
    this.rollWanted = true;
    return this.take({});
  }

  /** Commits what is waiting, if it can. */
  close(): Promise<void> {
    this.closing.abort();
    return this.running;
  }

  private add<T>(waiting: Waiting<T>, entry: T, bytes = 0): Promise<void> {
    if (this.isClosed) return Promise.reject(new Error('the channel is closed'));
    this.work.notify();
    return waiting.add(entry, bytes);
  }

  private async run(): Promise<void> {
    const { clock, health } = this.context;
    const { signal } = this.closing;
    let [failures, closingFailures, putsRestUntil, diskIsFull] = [0, 0, 0, false];

    while (closingFailures < ATTEMPTS_WHILE_CLOSING) {
      const hasTakes = !this.takes.isEmpty;
      const restMs = signal.aborted && !hasTakes ? 0 : putsRestUntil - clock.now();
      const withPuts = !this.puts.isEmpty && restMs <= 0;
      if (!withPuts && !hasTakes) {
        if (!this.puts.isEmpty) await this.work.wait({ signal, clock, ms: restMs });
        else if (!(await this.idle())) break;
        continue;
      }
      try {
        await this.commit(withPuts, diskIsFull && !withPuts && this.log.hasReserve);
        if (!this.putsFailing) {
          failures = 0;
          health.recovered('write');
        }
        diskIsFull = false;
      } catch (error) {
        health.failing(`cannot write to ${this.options.folder}: ${messageOf(error)}`, 'write');
        if (signal.aborted) closingFailures++;
        if (withPuts) {
          this.putsFailing = true;
          putsRestUntil = clock.now() + backoffMs(++failures);
        } else {
          diskIsFull = codeOf(error) === 'ENOSPC' || codeOf(error) === 'EDQUOT';
          await sleep(clock, backoffMs(++failures), signal);
        }
      }
    }
    this.isClosed = true;
    for (const { done } of [...this.puts.groups, ...this.takes.groups]) done.reject(new Error('the channel is closed'));
  }

  /** Waits for work; false once there will be none. */
  private async idle(): Promise<boolean> {
    const [{ signal }, { clock }] = [this.closing, this.context];
    const hasWork = () => !this.puts.isEmpty || !this.takes.isEmpty;
    // A group that comes soon carries the seal, and need not wait for its write.
    if (this.log.needsSeal) await this.work.wait({ signal, clock, ms: SEAL_AFTER_MS });
    // If the seal cannot be written, the next group carries it and reports the fault.
    if (!hasWork()) await this.log.seal().catch(() => undefined);
    if (hasWork()) return true;
    if (signal.aborted) return false;
    await this.work.wait({ signal });
    return true;
  }

  private async commit(withPuts: boolean, intoReserve: boolean): Promise<void> {
    const { log, state, options } = this;
    // Puts would eat the room that lets a full disk drain, so they wait until there is a reserve again.
    if (withPuts && !log.hasReserve && this.puts.groups.some(({ bytes }) => bytes > 0)) await log.makeReserve();
    if (intoReserve || this.rollWanted || log.appendedBytes >= options.segmentBytes) {
      const room = intoReserve ? 'reserve' : this.rollWanted ? 'new' : 'spare';
      this.rollWanted = false;
      await log.roll(room);
    }

    const [takes, puts] = [this.takes.groups.shift(), withPuts ? this.puts.groups.shift() : undefined];
    const { marker } = log.segment;
    const lengthBefore = log.appendedBytes;
    try {
      const records = (takes?.entries ?? []).map((take) => jsonRecord(marker, RecordType.take, take));
      for (const put of puts?.entries ?? []) {
        const own = put.marker === marker ? put.records : encodePuts(marker, put.run, put.mark, put.transactionSize);
        for (const record of own) records.push(record);
      }
      this.bytesInFlight = puts?.bytes ?? 0;
      await log.append(records);
    } catch (error) {
      if (takes) this.takes.groups.unshift(takes);
      if (puts) this.puts.groups.unshift(puts);
      throw error;
    } finally {
      this.bytesInFlight = 0;
    }

    // Before anyone is woken to ask for room.
    if (withPuts) this.putsFailing = false;
    log.publish();
    for (const take of takes?.entries ?? []) state.applyTake(take);
    for (const { run, mark } of puts?.entries ?? []) state.applyPut(run.sequence + run.batch.length, mark);
    const runs = puts?.entries.map(({ run }) => run) ?? [];
    options.committed(runs, log.appendedBytes - lengthBefore);
    takes?.done.resolve();
    puts?.done.resolve();
  }
}
