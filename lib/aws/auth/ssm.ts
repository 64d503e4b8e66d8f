import { type Connection, connectionOf, parseKubeconfig } from '../../kube/connection.ts';
import { type AwsCaller, callAws, ignoringAws } from './request.ts';

/** Undefined if it does not exist. */
export async function readParameter(caller: AwsCaller, parameter: string): Promise<string | undefined> {
  const call = { service: 'ssm', action: 'GetParameter', body: { Name: parameter, WithDecryption: true } } as const;
  const answer = await callAws<{ Parameter: { Value: string } }>(caller, call).catch(ignoringAws('ParameterNotFound'));
  return answer?.Parameter.Value;
}

async function storedConnection(caller: AwsCaller, parameter: string): Promise<Connection> {
  const kubeconfig = await readParameter(caller, parameter);
  const source = `the SSM parameter ${parameter}`;
  if (kubeconfig === undefined)
    throw new Error(`${source} does not exist: run "podless install --cluster NAME --region ${caller.region}"`);
  return connectionOf(parseKubeconfig(kubeconfig, source), source);
}

/** Signs in with a kubeconfig from SSM, which is read again whenever the cluster refuses its credentials. */
export async function ssmConnection(caller: AwsCaller, parameter: string): Promise<Connection> {
  let current = await storedConnection(caller, parameter);
  let isStale = false;
  return {
    get server(): URL {
      return current.server;
    },
    async requestOptions(refused?: boolean) {
      isStale ||= Boolean(refused);
      if (isStale) current = await storedConnection(caller, parameter);
      isStale = false;
      return current.requestOptions();
    },
    exportKubeconfig: () => current.exportKubeconfig(),
  };
}
