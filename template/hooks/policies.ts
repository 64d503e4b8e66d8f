// Ready-made policies. node_modules/podless/docs/policies.md lists them all.
import { pinnedImages, podSecurity } from 'podless/policies';

// In warn mode, what would be denied is only reported. Remove `mode` once `podless audit` finds nothing.
export const pss = podSecurity({ level: 'baseline', mode: 'warn' });

export const pinned = pinnedImages({ mode: 'warn' });
