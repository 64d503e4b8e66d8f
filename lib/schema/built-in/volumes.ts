import { between, each, must, oneOf, type Rule, required, struct } from '../rules.ts';
import { named, notNegativeAmount, positiveAmount, relativePath } from './containers.ts';
import { dnsLabel, labelSelector, subdomain, text } from './metadata.ts';

const mode = must((value) => value >= 0 && value <= 0o777, 'must be between 0 and 0777 in octal, which is 511');
const path = [required, relativePath];
const items = each(struct({ key: required, path, mode }));
const podFields = each(struct({ path, mode }));

const accessModes = [required, each(oneOf('ReadWriteOnce', 'ReadOnlyMany', 'ReadWriteMany', 'ReadWriteOncePod'))];
const volumeMode = oneOf('Filesystem', 'Block');
const storage = struct({ storage: [required, positiveAmount] });

export const claimSpec = struct({
  accessModes,
  volumeMode,
  selector: labelSelector,
  storageClassName: subdomain,
  resources: [required, struct({ requests: [required, storage] })],
});

const hostPath = struct({
  path: [required, text((value) => !value.split('/').includes('..'), 'may not contain ".."')],
  type: oneOf('Directory', 'DirectoryOrCreate', 'File', 'FileOrCreate', 'Socket', 'CharDevice', 'BlockDevice'),
});

const nfs = struct({ server: required, path: [required, text((value) => value.startsWith('/'), 'must be absolute')] });

const projection = struct({
  configMap: [named, struct({ items })],
  secret: [named, struct({ items })],
  downwardAPI: struct({ items: podFields }),
  serviceAccountToken: struct({ path, expirationSeconds: between(600, 2 ** 32) }),
});

// Where image volumes are switched off, the API server drops that source before it counts.
const oneSource: Rule = must(
  (value) => Object.keys(value).filter((key) => key !== 'name' && key !== 'image' && value[key]).length <= 1,
  'may have only one source',
);

export const volume = struct(
  {
    name: [required, dnsLabel],
    configMap: struct({ name: required, items, defaultMode: mode }),
    secret: struct({ secretName: required, items, defaultMode: mode }),
    downwardAPI: struct({ items: podFields, defaultMode: mode }),
    projected: struct({ sources: each(projection), defaultMode: mode }),
    persistentVolumeClaim: struct({ claimName: required }),
    ephemeral: struct({ volumeClaimTemplate: [required, struct({ spec: [required, claimSpec] })] }),
    emptyDir: struct({ sizeLimit: notNegativeAmount }),
    csi: struct({ driver: required }),
    hostPath,
    nfs,
  },
  oneSource,
);

export const persistentVolumeSpec = struct({
  accessModes,
  volumeMode,
  capacity: [required, storage],
  persistentVolumeReclaimPolicy: oneOf('Retain', 'Delete', 'Recycle'),
  storageClassName: subdomain,
  csi: struct({ driver: required, volumeHandle: required }),
  local: struct({ path: required }),
  hostPath,
  nfs,
});

export const storageClass = struct({
  provisioner: required,
  reclaimPolicy: oneOf('Retain', 'Delete'),
  volumeBindingMode: oneOf('Immediate', 'WaitForFirstConsumer'),
});
