// What the source and the sink have in common.
import { property, type Findings, type SettingsOf } from 'millrace';
import { parseUrl } from './url.js';

/** A definition's values are trimmed, so blanks and control characters go by name. */
function parseDelimiter(text: string): string {
  const named = { tab: '\t', '\\t': '\t', space: ' ' }[text.toLowerCase()];
  const delimiter = named ?? (/^0x[\da-f]{2}$/i.test(text) ? String.fromCharCode(Number(text)) : text);
  if (delimiter.length !== 1 || /[\r\n"\\a-z\d]/i.test(delimiter)) {
    throw new Error('expected one character of punctuation, tab, space, or a code such as 0x01');
  }
  return delimiter;
}

export const commonProperties = {
  url: property.custom(
    { type: 'JDBC URL', parse: parseUrl },
    {
      required: true,
      secret: true,
      aliases: ['connect'],
      doc: '`jdbc:postgresql://HOST:PORT/DATABASE`, or the same with `mysql` or `mariadb`.',
    },
  ),
  user: property.string({ aliases: ['username'], doc: 'The database user, if the URL names none.' }),
  password: property.string({ secret: true, doc: 'The password, if the URL holds none.' }),
  format: property.oneOf(['json', 'csv', 'delimited'], {
    default: 'json',
    doc: 'A body is a JSON object, a CSV record, or delimited text as Hive has it, with `\\N` for NULL.',
  }),
  delimiter: property.custom(
    { type: 'character', parse: parseDelimiter },
    { default: ',', doc: 'Separates the fields of `csv` and `delimited`: a character, `tab`, `space`, or `0x01`.' },
  ),
};

export type CommonSettings = SettingsOf<typeof commonProperties>;

export function checkCommon({ url, format }: CommonSettings, findings: Findings): void {
  if (url.ignored.length > 0) {
    findings.warn('url', `these parameters tune a Java driver and have no effect: ${url.ignored.join(', ')}`);
  }
  if (url.trustFile && !url.tls.startsWith('verify')) {
    findings.warn('url', 'sslrootcert has no effect with this sslmode: use verify-ca or verify-full', 'no-effect');
  }
  if (format === 'json' && findings.isSet('delimiter')) {
    findings.warn('delimiter', 'has no effect on JSON: set format to csv or delimited');
  }
}
