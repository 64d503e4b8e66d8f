import { readFileSync } from 'node:fs';
import { type Connection, parseKubeconfig } from './connection.ts';
import { tokenKubeconfig } from './token-kubeconfig.ts';

export interface TokenAccess {
  server: string;
  /** PEM. Absent where public roots sign the server's certificate. */
  ca?: string;
  token: string;
}

export const printKubeconfig = ({ server, ca, token }: TokenAccess, name?: string): string =>
  tokenKubeconfig({ server, 'certificate-authority-data': ca && Buffer.from(ca).toString('base64') }, token, name);

/** Gives a function that prints a self-contained kubeconfig for the connection's cluster, with only a token. */
export async function kubeconfigPrinter(connection: Connection): Promise<(token: string) => string> {
  const found = parseKubeconfig(await connection.exportKubeconfig(), 'the kubeconfig').getCurrentCluster();
  const cluster = {
    server: found?.server,
    'certificate-authority-data': found?.caFile ? readFileSync(found.caFile, 'base64') : found?.caData,
    'insecure-skip-tls-verify': found?.skipTLSVerify || undefined,
    'tls-server-name': found?.tlsServerName,
    'proxy-url': found?.proxyUrl,
  };
  return (token) => tokenKubeconfig(cluster, token);
}
