import { resolve } from 'node:path';
import { pathsOf } from '../../config/guarantee.js';
import { examine, type Examined } from '../../config/load.js';
import { Unreadable } from '../../config/origins/origin.js';
import { formatProblem, isError } from '../../config/problems.js';
import { defineCommand, type ValuesOf } from '../command.js';
import { diagramOf } from '../diagram.js';
import { DEFINITION_OPTIONS, definitionFiles, loadRegistry, type Invocation } from '../invocation.js';
import { escapeControls, print } from '../output.js';

const options = {
  ...DEFINITION_OPTIONS,
  name: { ...DEFINITION_OPTIONS.name, doc: 'the agent; the default is all of them' },
  json: { doc: 'print one JSON object' },
} as const;

async function examineFiles(invocation: Invocation<ValuesOf<typeof options>>): Promise<Examined> {
  const origin = definitionFiles(invocation);
  try {
    const text = { origin: origin.address, files: (await origin.read()).files };
    const [registry, { environment }] = [await loadRegistry(invocation), invocation];
    return await examine(text, invocation.options.name, { registry, environment, purpose: 'check' });
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    const file = invocation.options['conf-file'].find((name) => resolve(name) === error.what) ?? error.what;
    return { agents: [], problems: [{ severity: 'error', code: 'unreadable', file, message: error.message }] };
  }
}

function asJson({ agents, problems }: Examined): object {
  return {
    ok: !problems.some(isError),
    problems: problems.map(({ severity, code, file, line = null, key = null, message }) => ({
      severity,
      code,
      file,
      line,
      key,
      message,
    })),
    paths: agents
      .filter(({ isWhole }) => isWhole)
      .flatMap((agent) =>
        pathsOf(agent).map(({ source, channel, sink, guarantee, reason = null }) => ({
          agent: agent.name,
          source: source?.source.name ?? null,
          channel: channel.name,
          sink: sink?.name ?? null,
          guarantee,
          reason,
        })),
      ),
  };
}

function asText({ agents, problems }: Examined): string {
  const errors = problems.filter(isError).length;
  const counted = (count: number, noun: string) => `${count || 'no'} ${noun}${count === 1 ? '' : 's'}`;
  const notDrawn = errors > 0 ? 'until its errors are fixed' : 'as it needs values that are known only where it runs';
  const blocks = [
    problems.map(formatProblem),
    ...agents.map((agent) =>
      agent.isWhole
        ? [`agent ${agent.name}`, ...diagramOf(agent).split('\n')]
        : [`agent ${agent.name} is not drawn, ${notDrawn}`],
    ),
    [`${counted(errors, 'error')}, ${counted(problems.length - errors, 'warning')}`],
  ];
  return blocks
    .map((lines) => lines.map(escapeControls).join('\n'))
    .filter(Boolean)
    .join('\n\n');
}

export const command = defineCommand({
  usage: '-f FILE [-n NAME] [--json]\n\nIt uses no network and writes nothing. The status is 1 if there is an error.',
  options,
  operands: 'words',
  async run(invocation) {
    // What a plugin prints as it loads must not end up in the report.
    globalThis.console = new console.Console(process.stderr);
    // `flume-ng check agent.properties` can mean only one thing.
    const files = [...invocation.options['conf-file'], ...invocation.operands];
    const examined = await examineFiles({ ...invocation, options: { ...invocation.options, 'conf-file': files } });
    print(invocation.options.json ? JSON.stringify(asJson(examined), undefined, 2) : asText(examined));
    return examined.problems.some(isError) ? 1 : 0;
  },
});
