/** `podless/policies`: ready-made validators, written on the public API alone. */
export { containersOf } from './containers.ts';
export { type PodSecurityHooks, type PodSecurityOptions, podSecurity } from './pod-security.ts';
