/** What the API server sends to webhooks for each subresource. */
import type * as k8s from '@kubernetes/client-node';
import type { WireObject } from '../kube/objects.ts';

interface Subresource {
  /** The only operation that a request for it can have. */
  operation: 'CREATE' | 'UPDATE' | 'CONNECT';
  /** The built-in kinds that have it. Absent for `status`, which most have. */
  of?: string[];
  /** Set if the request carries an object of another kind in place of the parent, and so lacks the parent's labels. */
  sends?: { apiVersion: string; kind: string };
}

const podConnection = (kind: string): Subresource => ({
  operation: 'CONNECT',
  of: ['Pod'],
  sends: { apiVersion: 'v1', kind },
});

export const subresources: ReadonlyMap<string, Subresource> = new Map(
  Object.entries<Subresource>({
    status: { operation: 'UPDATE' },
    approval: { operation: 'UPDATE', of: ['CertificateSigningRequest'] },
    finalize: { operation: 'UPDATE', of: ['Namespace'] },
    ephemeralcontainers: { operation: 'UPDATE', of: ['Pod'] },
    resize: { operation: 'UPDATE', of: ['Pod'] },
    scale: {
      operation: 'UPDATE',
      of: ['Deployment', 'ReplicaSet', 'ReplicationController', 'StatefulSet'],
      sends: { apiVersion: 'autoscaling/v1', kind: 'Scale' },
    },
    binding: { operation: 'CREATE', of: ['Pod'], sends: { apiVersion: 'v1', kind: 'Binding' } },
    eviction: { operation: 'CREATE', of: ['Pod'], sends: { apiVersion: 'policy/v1', kind: 'Eviction' } },
    token: {
      operation: 'CREATE',
      of: ['ServiceAccount'],
      sends: { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest' },
    },
    attach: podConnection('PodAttachOptions'),
    exec: podConnection('PodExecOptions'),
    portforward: podConnection('PodPortForwardOptions'),
    // For a Node it is NodeProxyOptions, and for a Service, ServiceProxyOptions.
    proxy: { ...podConnection('PodProxyOptions'), of: ['Pod', 'Node', 'Service'] },
  }),
);

/** Whether a request for this subresource may carry something other than the parent object. */
export const sendsOtherKind = (subresource = ''): boolean =>
  subresource === '*' || subresources.get(subresource)?.sends !== undefined;

/** The operation on the parent that each subresource of the `alsoVia` option amounts to. */
export const equivalentOperations = { eviction: 'DELETE', binding: 'UPDATE', scale: 'UPDATE' } as const;

/** The options of a CONNECT have no `metadata`. The parent's name is in `request.name`. */
type ConnectOptions<Fields> = { apiVersion: string; kind: string } & Partial<Fields>;

type Streams = Record<'stdin' | 'stdout' | 'stderr' | 'tty', boolean> & { container: string };

interface SentObjects {
  scale: WireObject<k8s.V1Scale>;
  binding: WireObject<k8s.V1Binding>;
  eviction: WireObject<k8s.V1Eviction>;
  token: WireObject<k8s.AuthenticationV1TokenRequest>;
  attach: ConnectOptions<Streams>;
  exec: ConnectOptions<Streams> & { command: string[] };
  /** `kubectl port-forward` names its ports only after admission, so a rule cannot rely on `ports`. */
  portforward: ConnectOptions<{ ports: number[] }>;
  proxy: ConnectOptions<{ path: string }>;
}

/** The type of `object` in a request for a subresource of `Parent`. */
export type SubresourceObject<Parent, Name extends string> = Name extends keyof SentObjects
  ? SentObjects[Name]
  : Name extends '*'
    ? Parent | SentObjects[keyof SentObjects]
    : Parent;
