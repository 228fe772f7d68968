// JDBC URLs, as Sqoop's --connect takes them.

export type TlsMode = 'disable' | 'prefer' | 'require' | 'verify-ca' | 'verify-full';

export interface Address {
  product: 'postgresql' | 'mysql';
  host: string;
  port: number;
  database: string;
  user: string | undefined;
  password: string | undefined;
  schema: string | undefined;
  tls: TlsMode;
  /** A PEM file of the authorities to trust. */
  trustFile: string | undefined;
  /** Names of the parameters that only tune a Java driver. */
  ignored: string[];
}

/** As the three Java drivers spell them. */
const TLS_MODES = new Map<string, TlsMode>([
  ['disable', 'disable'],
  ['disabled', 'disable'],
  ['allow', 'prefer'],
  ['prefer', 'prefer'],
  ['preferred', 'prefer'],
  ['require', 'require'],
  ['required', 'require'],
  ['trust', 'require'],
  ['verify-ca', 'verify-ca'],
  ['verify_ca', 'verify-ca'],
  ['verify-full', 'verify-full'],
  ['verify_identity', 'verify-full'],
]);
const SECURITY_PARAMETER = /ssl|tls|cert|store|gss|krb|kerberos|jaas|auth|channelbinding/i;
/** The rest of such a password would be reported as a parameter's name. A bare `ssl` is a real one. */
const AMPERSAND_IN_PASSWORD = /[?&]password=[^&]*&(?!ssl(&|$))[^=&]+(&|$)/i;
const EXPECTED = 'expected jdbc:postgresql://HOST:PORT/DATABASE, or the same with mysql or mariadb, and one host';

function decoded(text: string): string | undefined {
  try {
    return decodeURIComponent(text) || undefined;
  } catch {
    throw new Error('expected %25 for each % in the URL');
  }
}

/** Its errors never quote the text, which may hold a password. */
export function parseUrl(text: string): Address {
  const url = URL.parse(text.replace(/^jdbc:/i, ''));
  if (!url?.hostname || url.hostname.includes(',') || !/^(postgres(ql)?|mysql|mariadb):$/.test(url.protocol)) {
    throw new Error(EXPECTED);
  }
  if (url.hash) throw new Error('expected %23 for each # in the URL');
  if (AMPERSAND_IN_PASSWORD.test(url.search)) throw new Error('expected %26 for each & in the password');
  const database = decoded(url.pathname.slice(1));
  if (!database) throw new Error(EXPECTED);

  const unused = new Map([...url.searchParams].map(([name, value]) => [name.toLowerCase(), { name, value }]));
  const take = (name: string) => {
    const value = unused.get(name)?.value;
    unused.delete(name);
    return value;
  };
  const product = url.protocol.startsWith('postgres') ? 'postgresql' : 'mysql';
  const trustFile = take('sslrootcert') ?? take('serversslcert');
  const address = {
    product,
    host: url.hostname.replace(/^\[(.*)]$/, '$1'),
    port: Number(url.port || (product === 'postgresql' ? 5432 : 3306)),
    database,
    user: take('user') ?? decoded(url.username),
    password: take('password') ?? decoded(url.password),
    schema: product === 'postgresql' ? take('currentschema') : undefined,
    tls: tlsMode(take, trustFile !== undefined),
    trustFile,
  } as const;
  const ignored = [...unused.values()].map(({ name }) => name);
  const refused = ignored.find((name) => SECURITY_PARAMETER.test(name));
  if (refused) throw new Error(`expected sslmode and sslrootcert as the only security parameters, not ${refused}`);
  return { ...address, ignored };
}

function tlsMode(take: (name: string) => string | undefined, namesAuthority: boolean): TlsMode {
  const [named, ssl, useSsl, requireSsl, verify] = [
    'sslmode',
    'ssl',
    'usessl',
    'requiressl',
    'verifyservercertificate',
  ].map((name) => take(name)?.toLowerCase());
  if (named !== undefined) {
    const mode = TLS_MODES.get(named);
    if (!mode) throw new Error('expected sslmode to be disable, prefer, require, verify-ca or verify-full');
    // As in libpq: whoever names an authority wants it checked.
    return mode === 'require' && namesAuthority ? 'verify-ca' : mode;
  }
  const isOn = (value: string | undefined) => value !== undefined && value !== 'false';
  if (isOn(ssl) || namesAuthority) return 'verify-full';
  if (isOn(verify)) return 'verify-ca';
  if (isOn(useSsl) || isOn(requireSsl)) return 'require';
  return (ssl ?? useSsl) === 'false' ? 'disable' : 'prefer';
}
