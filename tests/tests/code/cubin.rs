//! What is read from real cubins.

use cuda_launch::ErrorKind;
use cuda_launch::code::{Catalog, KernelInfo};
use cuda_launch_tests::refused;

use crate::{
    DIRECTIVES_CUBIN, DIRECTIVES_PTX, OLDEST_CUBIN, OLDEST_PTX, SAMPLES_CUBIN, SAMPLES_PTX,
};

#[test]
fn a_cubin_tells_the_same_as_its_ptx() {
    let directives = |kernel: &KernelInfo| {
        let cluster = (kernel.required_cluster(), kernel.max_cluster_blocks());
        let flags = (kernel.needs_cluster(), kernel.grid_counts_clusters());
        (kernel.required_block(), kernel.max_threads(), cluster, flags)
    };
    for (ptx, cubin, target) in [
        (SAMPLES_PTX, SAMPLES_CUBIN, "sm_90"),
        (DIRECTIVES_PTX, DIRECTIVES_CUBIN, "sm_100"),
        (OLDEST_PTX, OLDEST_CUBIN, "sm_52"),
    ] {
        let (ptx, cubin) = (Catalog::read(ptx).unwrap(), Catalog::read(cubin).unwrap());
        assert_eq!((cubin.target(), cubin.kernels().len()), (Some(target), ptx.kernels().len()));
        for declared in ptx.kernels() {
            let compiled = cubin.find(declared.symbol()).unwrap();
            assert_eq!(directives(compiled), directives(declared), "{}", declared.name());
            assert_eq!(compiled.waits_for_dependency(), (target == "sm_52").then_some(false));
            let [declared, compiled] = [declared, compiled].map(|k| k.parameters().unwrap());
            assert_eq!(compiled.len(), declared.len());
            for (declared, compiled) in declared.iter().zip(compiled) {
                assert_eq!(compiled.size(), declared.size());
                assert_eq!(compiled.offset(), declared.offset().or(Some(48)));
            }
        }
    }
}

#[test]
fn only_the_last_byte_may_be_missing() {
    for cubin in [SAMPLES_CUBIN, DIRECTIVES_CUBIN, OLDEST_CUBIN] {
        let as_cupy_keeps_it = cubin.strip_suffix(b"\0").unwrap();
        assert_eq!(
            Catalog::read(as_cupy_keeps_it).unwrap().kernels(),
            Catalog::read(cubin).unwrap().kernels()
        );
        for len in (4..100).chain([cubin.len() / 2, cubin.len() - 2]) {
            refused(Catalog::read(&cubin[..len]), ErrorKind::Module, &["cut short"]);
        }
    }
}

#[test]
fn a_parameter_in_an_unknown_record_makes_the_list_unknown() {
    let parameter_record = [4, 0x17, 12, 0];
    let places =
        OLDEST_CUBIN.windows(4).enumerate().filter(|(_, bytes)| *bytes == parameter_record);
    let places: Vec<usize> = places.map(|(at, _)| at).collect();
    assert_eq!(places.len(), 3);
    for hidden in [&places[..1], &places[1..2], &places[2..], &places] {
        let mut cubin = OLDEST_CUBIN.to_vec();
        hidden.iter().for_each(|at| cubin[at + 1] = 0xfe);
        let catalog = Catalog::read(cubin).unwrap();
        let kernel = catalog.find("k").unwrap();
        assert_eq!((kernel.parameters(), kernel.required_block()), (None, Some(128.into())));
    }
}

#[test]
fn other_binaries_are_told_apart() {
    let fatbin = include_bytes!("../../compiled/samples.fatbin");
    refused(Catalog::read(fatbin), ErrorKind::Module, &["fatbin", "cuobjdump"]);
    let mut for_x86 = SAMPLES_CUBIN.to_vec();
    for_x86[18] = 62;
    refused(Catalog::read(for_x86), ErrorKind::Module, &["not a cubin"]);
}
